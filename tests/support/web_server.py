"""A web server on loopback with a route for each behaviour that the HTTP client must cope with."""

import http.server
import json
import time


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/moved":
            self.answer(307, b"", Location="/echo")
        elif self.path == "/echo":
            self.answer(200, body)
        else:
            facts = {"size": len(body), "token": self.headers["Token"]}
            self.answer(201, json.dumps(facts).encode())

    def do_GET(self):
        if self.path == "/large":
            self.answer(200, bytes(32 << 20))
        elif self.path == "/endless":
            self.send_response(200)
            self.end_headers()
            while True:
                self.wfile.write(b"x" * (1 << 20))
        elif self.path == "/many-headers":
            self.answer(200, b"", **{f"Header{n}": "x" * 1000 for n in range(270)})
        elif self.path == "/moved":
            self.answer(302, b"see there", Location="/absent")
        elif self.path == "/cut":
            self.answer(200, b"half", **{"Content-Length": 8})
        elif self.path == "/silent":
            time.sleep(60)
        else:
            self.answer(404, b"nothing here", Reason="none")

    def log_message(self, *arguments):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.handle_error = lambda *arguments: None  # clients hang up on purpose
print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
