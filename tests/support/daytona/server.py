"""A stand-in for Daytona on loopback. ../daytona.lua starts it, and steers it through /control.

It runs in a folder that holds settings.json, and ends when its stdout is closed.
"""

import json
import os
import re
import select
import subprocess
import sys
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import machines
from contract import Contract, Violation
from service import DATES, Service, in_background
from toolbox import Refusal

SETTINGS = json.loads(Path("settings.json").read_text(encoding="utf-8"))
API, TOOLBOX = Contract("api.json"), Contract("toolbox.json")
LOCK = threading.RLock()
REQUESTS, FAULTS, VIOLATIONS = [], [], []


class Control:
    """What daytona.lua asks."""

    def set(self, **settings):
        SETTINGS.update(settings)

    def fail(self, **fault):
        FAULTS.append({"nth": 1, "times": 1, "seen": 0, **fault})

    def requests(self):
        return REQUESTS

    def sandboxes(self):
        return [{**box.fields, "folder": str(box.folder)} for box in service.live()]

    def logs(self):
        return "".join(sandbox.log() for sandbox in service.sandboxes)

    def snapshots(self):
        return service.snapshots

    def set_snapshot(self, name, state):
        service.snapshots[name]["state"] = state

    def kill(self, id):
        service.sandbox(id).destroy().join()

    def skip(self, seconds):
        for sandbox in service.live():
            sandbox.expires -= seconds
        service.expire()

    def violations(self):
        taken, VIOLATIONS[:] = VIOLATIONS[:], []
        return taken

    def close(self):
        for ending in [sandbox.destroy() for sandbox in service.live()]:
            ending.join()
        if SETTINGS["faithful"]:
            subprocess.run(["chown", "-R", "--no-dereference", "--reference=.", "."], check=False)
        if re.search("Sanitizer|runtime error", self.logs()):
            VIOLATIONS.append(self.logs())
        return self.violations()


def fault_for(request):
    line, due = f"{request['method']} {request['path']}", None
    for fault in FAULTS:
        if re.search(fault["request"], line):
            fault["seen"] += 1
            if not due and 0 <= fault["seen"] - fault["nth"] < fault["times"]:
                due = fault
    return due


def error_reply(refusal, path):
    reply = {"statusCode": refusal.status, "message": refusal.message}
    return refusal.status, {**reply, "path": path, "timestamp": DATES["createdAt"]}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            if url.path.startswith("/control/"):
                with LOCK:
                    reply = getattr(Control(), url.path.split("/")[2])(**json.loads(body))
                    self.send(200, {"result": reply})
            else:
                self.serve(url.path, dict(parse_qsl(url.query, errors="surrogateescape")), body)
        except ConnectionError:
            self.close_connection = True
        except Exception as failure:
            said = str(failure) if isinstance(failure, Violation) else traceback.format_exc()
            VIOLATIONS.append(f"{self.command} {self.path}: {said}")
            self.send(*error_reply(Refusal(400, said), url.path))

    do_POST = do_DELETE = do_PUT = do_GET

    def serve(self, path, query, body):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = {"method": self.command, "path": path, "query": query, "headers": headers}
        request["at"] = time.monotonic()
        REQUESTS.append(request)
        route = re.fullmatch(r"/(?:api|toolbox/([^/]+))(/.*)", path)
        if not route:
            raise Violation("it is for neither the API nor a toolbox")
        contract = TOOLBOX if route[1] else API
        operation, values = contract.find(self.command, route[2])
        contract.check_parameters(operation, "path", values)
        contract.check_parameters(operation, "query", query)
        content = contract.read_body(operation, headers.get("content-type", ""), body)
        if content is not None:
            values["body"] = content
            request["body"] = content if "file" not in content else None

        with LOCK:
            fault = fault_for(request)
        if not fault or fault.get("late"):
            try:
                answer = self.perform(operation["operationId"], route[1], {**values, **query})
            except Refusal as refusal:
                answer = error_reply(refusal, path)
            contract.check_reply(operation, *answer)
        if fault:
            self.play(fault, path)
        else:
            self.send(*answer)

    def perform(self, name, sandbox_id, arguments):
        keys = [SETTINGS["key"]] + [SETTINGS["worker_key"]] * (name == "deleteSandbox")
        if self.headers.get("Authorization") not in (f"Bearer {key}" for key in keys):
            raise Refusal(401, f"Invalid credentials: {self.headers.get('Authorization')}")
        with LOCK:
            service.expire()
            if not sandbox_id:
                return getattr(service, name)(**arguments)
            sandbox = service.sandbox(sandbox_id)
        if sandbox.fields["state"] != "started":
            raise Refusal(400, "the sandbox is not started")
        return getattr(sandbox.toolbox, name)(**arguments)

    def play(self, fault, path):
        if fault.get("hangs"):
            self.rfile.read()
        if "status" not in fault:
            self.close_connection = True
            return
        _, reply = error_reply(Refusal(fault["status"], fault.get("message", "injected")), path)
        reply = fault["body"].encode() if "body" in fault else reply
        self.send(fault["status"], reply, fault.get("headers", {}))

    def send(self, status, reply, headers=()):
        is_json = isinstance(reply, dict)
        body = json.dumps(reply).encode() if is_json else reply or b""
        self.send_response(status)
        self.send_header("Content-Type", f"application/{'json' if is_json else 'octet-stream'}")
        self.send_header("Content-Length", str(len(body)))
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            VIOLATIONS.append(traceback.format_exc())

    def serve_on(self, listener):
        while True:
            self.process_request(*listener.accept())


def answer_inside(machine):
    if SETTINGS["faithful"]:
        in_background(server.serve_on, machine.listener)


threading.excepthook = lambda failure: VIOLATIONS.append(repr(failure.exc_value))
server = Server(("127.0.0.1", 0), Handler)
SETTINGS.update(port=server.server_port, toolbox=f"http://127.0.0.1:{server.server_port}/toolbox")
kind = machines.Container if SETTINGS["faithful"] else machines.Namespaces
service = Service(SETTINGS, kind, answer_inside)
in_background(server.serve_forever)
print("port", server.server_port, flush=True)

reader_gone = select.poll()
reader_gone.register(sys.stdout, select.POLLERR)
reader_gone.poll()
Control().close()
os._exit(0)
