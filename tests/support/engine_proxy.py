"""Stands between sbx-lua and a real Docker engine, and injects the faults that it is told to.

Usage: engine_proxy.py SETTINGS, a JSON object:
  engine    the real engine's socket
  listen    a socket's path; or else
  tls       a folder of ca.pem, server.pem and server-key.pem, to listen with TLS on loopback
  versions  [oldest, newest] minor versions of the API to accept
  rules     [{match: a regular expression on "METHOD PATH", and status and body, or replace}]
            A body is repeated if its rule gives a number of times.
  rewrite   [old, new], of one length, for all that the engine says
  log       a file that gets each request's method and path
"""

import http.client
import json
import re
import select
import socket
import socketserver
import ssl
import sys

SETTINGS = json.loads(sys.argv[1])
REQUEST = re.compile(r"(\S+) (?:/v1\.(\d+))?(\S+)(.*)", re.DOTALL)


def connect_to_engine():
    engine = socket.socket(socket.AF_UNIX)
    engine.connect(SETTINGS["engine"])
    return engine


def fetch(path):
    connection = http.client.HTTPConnection("docker")
    connection.sock = connect_to_engine()
    connection.request("GET", path)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def splice(client, engine):
    while True:
        for source in select.select([client, engine], [], [])[0]:
            data = source.recv(1 << 20)
            if not data:
                return
            if source is engine and "rewrite" in SETTINGS:
                data = data.replace(*map(str.encode, SETTINGS["rewrite"]))
            (engine if source is client else client).sendall(data)


class Handler(socketserver.BaseRequestHandler):
    def read_exactly(self, size):
        data = b""
        while len(data) < size:
            more = self.request.recv(size - len(data))
            if not more:
                raise ConnectionError
            data += more
        return data

    def read_head(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += self.read_exactly(1)
        return head.decode()

    def reply(self, status, body):
        head = f"HTTP/1.1 {status} Injected\r\nConnection: close\r\n\r\n"
        self.request.sendall((head + body).encode())

    def answer_for_version(self, version, path):
        oldest, newest = SETTINGS["versions"]
        if path == "/version":
            offer = {"Version": "stand-in", "ApiVersion": f"1.{newest}"}
            return 200, json.dumps({**offer, "MinAPIVersion": f"1.{oldest}"})
        if not version or not oldest <= int(version) <= newest:
            return 400, json.dumps({"message": f"client version 1.{version} is not supported"})

    def injected_answer(self, method, version, path):
        for rule in SETTINGS.get("rules", []):
            if re.search(rule["match"], f"{method} {path}"):
                if "replace" not in rule:
                    return rule["status"], rule["body"] * rule.get("times", 1)
                status, body = fetch(path)
                return status, body.replace(*rule["replace"])
        return "versions" in SETTINGS and self.answer_for_version(version, path)

    def serve(self):
        head = self.read_head()
        method, version, path, rest = REQUEST.match(head).groups()
        if "log" in SETTINGS:
            with open(SETTINGS["log"], "a") as log:
                print(head.split(" HTTP/")[0], file=log)
        length = re.search(r"Content-Length: (\d+)", head)
        body = self.read_exactly(int(length[1])) if length else b""
        answer = self.injected_answer(method, version, path)
        if answer:
            return self.reply(*answer)
        if "Upgrade" not in rest:
            rest = rest[:-2] + "Connection: close\r\n\r\n"
        with connect_to_engine() as engine:
            engine.sendall(f"{method} {path}{rest}".encode() + body)
            splice(self.request, engine)

    def handle(self):
        try:
            self.serve()
        except OSError:
            pass  # the client went away, as some tests make it


def listen_with_tls(folder):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=f"{folder}/ca.pem")
    context.load_cert_chain(f"{folder}/server.pem", f"{folder}/server-key.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return server, f"tcp://127.0.0.1:{server.server_address[1]}"


def main():
    if "tls" in SETTINGS:
        server, address = listen_with_tls(SETTINGS["tls"])
    else:
        server = socketserver.ThreadingUnixStreamServer(SETTINGS["listen"], Handler)
        address = "unix://" + SETTINGS["listen"]
    print("listening on", address, flush=True)
    server.serve_forever()


main()
