"""A scripted model's endpoint on loopback. model.lua writes its script.

It runs in a folder that holds script.json, adds each request to requests.jsonl there, and holds
streams until a file named `released` is there too. It takes any request, unless the script names a
provider, whose strict stand-in then answers.
"""

import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from model_replies import ROUTES, document

SCRIPT = {}
LOCK = threading.Lock()


def refusal(status, message):
    return document({"error": {"message": message}}, status)


def next_step(body):
    """The last step of a list is repeated for ever."""
    text = json.dumps(body)
    cued = (steps for cue, steps in SCRIPT["cues"].items() if cue in text)
    steps = next(cued, SCRIPT["models"][body["model"]])
    return steps.pop(0) if len(steps) > 1 else steps[0]


def rendered(step, route, body):
    if "reply" not in step:
        return step
    return {**step, **ROUTES[route](step["reply"], body).response()}


def has_key(route, headers):
    if route == "/messages":
        return headers.get("x-api-key") == SCRIPT["key"]
    return headers.get("authorization") == "Bearer " + SCRIPT["key"]


def choose_step(path, headers, body):
    path = path.partition("?")[0]
    route = path.removeprefix(SCRIPT["prefix"]) if path.startswith(SCRIPT["prefix"]) else None
    if "key" in SCRIPT and not has_key(route, headers):
        return refusal(401, f"Incorrect key: {headers.get('authorization')}")
    if path in SCRIPT["pages"]:
        return document(SCRIPT["pages"][path])
    if route == "/models" and SCRIPT["lists_models"]:
        return document({"data": [{"id": name, **SCRIPT["listing"]} for name in SCRIPT["models"]]})
    if route not in ROUTES:
        return refusal(404, "No such route")
    if body["model"] not in SCRIPT["models"]:
        return refusal(404, "No such model")
    return rendered(next_step(body), route, body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(None)

    def do_POST(self):
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])).decode()))

    def answer(self, body):
        headers = {name.lower(): value for name, value in self.headers.items()}
        with LOCK, open("requests.jsonl", "a", encoding="utf-8") as requests:
            request = {"path": self.path, "headers": headers, "body": body, "at": time.monotonic()}
            step = self.server.answer(self.path, headers, body)
            print(json.dumps({**request, **step.get("noted", {})}), file=requests)
        self.play(step)

    def play(self, step):
        self.send_response(step.get("status", 200))
        for name, value in step.get("headers", {}).items():
            self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        chunks, pause = step["chunks"], step.get("pause")
        middle = len(chunks) // 2 if pause else len(chunks)
        self.send_chunks(chunks[:middle])
        if pause == "hang":
            self.rfile.read()
        if pause in ("hang", "drop"):
            self.close_connection = True
            return
        while pause == "hold" and not os.path.exists("released"):
            time.sleep(0.01)
        self.send_chunks(chunks[middle:])
        self.wfile.write(b"0\r\n\r\n")

    def send_chunks(self, chunks):
        for chunk in filter(None, chunks):
            data = chunk.encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        with open("script.json", encoding="utf-8") as script_file:
            SCRIPT.clear()
            SCRIPT.update(json.load(script_file))
        self.answer = choose_step
        if "provider" in SCRIPT:
            from providers import STAND_INS  # Only here, to keep the plain endpoint quick to start.

            self.answer = STAND_INS[SCRIPT["provider"]](SCRIPT, next_step).answer
        super().__init__(("127.0.0.1", 0), Handler)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


if __name__ == "__main__":
    with Server() as server:
        print("port", server.server_port, flush=True)
        server.serve_forever()
