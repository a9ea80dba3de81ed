"""An endpoint whose first reply has the oddity that its argument names, and whose next is "a"."""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEEP_ALIVES = {
    "comments": b": keep-alive\n\n",
    "blank lines": b"\n",
    "pings": b'event: ping\ndata: {"type":"ping"}\n\n',
    "notes": b'data: {"type":"response.in_progress","response":{}}\n\n',
    "empty chunks": b'data: {"choices":[{"delta":{"content":""}}]}\n\n',
}
MODELS = {"data": [{"id": "scripted"}]}
REPLY = {"choices": [{"message": {"content": "a"}, "finish_reason": "stop"}]}
oddities = [sys.argv[1]]


class Handler(BaseHTTPRequestHandler):
    def begin(self):
        self.send_response(200)
        self.end_headers()

    def do_GET(self):
        self.begin()
        self.wfile.write(json.dumps(MODELS).encode())

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        oddity = oddities.pop() if oddities else None
        if oddity == "no HTTP":
            self.wfile.write(b"SSH-2.0-OpenSSH\r\n")
            return
        self.begin()
        if oddity in KEEP_ALIVES:
            self.keep_alive(KEEP_ALIVES[oddity], 1200)
            return
        if oddity == "slow thought":
            self.keep_alive(KEEP_ALIVES["comments"], 30)
        self.wfile.write(json.dumps(REPLY).encode())

    def keep_alive(self, line, times):
        for _ in range(times):
            self.wfile.write(line)
            time.sleep(0.05)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


with Server(("127.0.0.1", 0), Handler) as server:
    print("port", server.server_port, flush=True)
    server.serve_forever()
