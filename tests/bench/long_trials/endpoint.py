"""A scripted model on loopback that costs next to nothing, however long the history.

It asks for a number of commands, and then says that it is done. It keeps no state: each
call's id holds its number, and the last id is near the end of the request. The rest is dropped
unread.
"""

import json
import re
import socket
import socketserver
import threading

TAIL = 16 << 10

# 160 lines of 50 bytes, with characters that JSON must escape, from a builtin of bash.
COMMAND = r"""printf '\tstep[%04d].lines[%%03d] = read("src/some_file.c");\n' {1..160}"""


def event(**fields):
    return f"data: {json.dumps(fields)}\n\n"


def stream_of_reply(step, steps, prompt_tokens):
    if step > steps:
        delta, finish_reason = {"content": "Done."}, "stop"
    else:
        function = {"name": "bash", "arguments": json.dumps({"command": COMMAND % step})}
        call = {"index": 0, "id": f"call_{step}", "type": "function", "function": function}
        delta, finish_reason = {"tool_calls": [call]}, "tool_calls"
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 40}
    return (
        event(choices=[{"index": 0, "delta": {"role": "assistant", **delta}}])
        + event(choices=[{"index": 0, "delta": {}, "finish_reason": finish_reason}])
        + event(choices=[], usage=usage)
        + "data: [DONE]\n\n"
    )


class Handler(socketserver.BaseRequestHandler):
    def receive(self, size, flags=0):
        received = self.request.recv(size, flags)
        if not received:
            raise ConnectionError
        return received

    def read_head(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            seen = head + self.receive(4096, socket.MSG_PEEK)
            before, blank_line, _ = seen.partition(b"\r\n\r\n")
            head += self.receive(len(before) + len(blank_line) - len(head))
        return head

    def read_tail(self, size):
        while size > TAIL:
            # With this flag the kernel copies nothing.
            count = min(size - TAIL, len(self.server.scratch))
            dropped = self.request.recv_into(self.server.scratch, count, socket.MSG_TRUNC)
            if not dropped:
                raise ConnectionError
            size -= dropped
        return self.receive(size, socket.MSG_WAITALL) if size else b""

    def send(self, status, kind, body):
        head = f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
        self.request.sendall((head + body).encode())

    def answer(self):
        head = self.read_head()
        length = re.search(rb"(?i)\ncontent-length: *(\d+)", head)
        size = int(length[1]) if length else 0
        tail = self.read_tail(size)
        if head.startswith(b"GET /v1/models "):
            self.send("200 OK", "application/json", json.dumps({"data": [{"id": "scripted"}]}))
        elif head.startswith(b"POST /v1/chat/completions "):
            step = max(map(int, re.findall(rb'"call_(\d+)"', tail)), default=0) + 1
            reply = stream_of_reply(step, self.server.steps, size // 4)
            self.send("200 OK", "text/event-stream", reply)
        else:
            self.send("404 Not Found", "application/json", "{}")

    def handle(self):
        try:
            while True:
                self.answer()
        except ConnectionError:
            pass


class Endpoint(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, steps):
        super().__init__(("127.0.0.1", 0), Handler)
        self.steps, self.scratch = steps, bytearray(4 << 20)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()
