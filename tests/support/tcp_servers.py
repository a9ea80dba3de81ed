"""Servers on loopback for a sandbox's network to reach: tcp_servers.py echo|proxy

`echo` sends back what it gets, and "end" when its peer has finished, unless it is told to "linger"
or to "reset". `proxy` is as strict as a company's: it wants a login, and makes tunnels only to port
443. It connects nowhere, and answers each request, in a tunnel or not, with what it was asked.
"""

import base64
import socket
import socketserver
import struct
import sys
import time

LOGIN = b"Proxy-Authorization: Basic " + base64.b64encode(b"ann:p@ss")


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while received := self.request.recv(1 << 16):
            if received == b"linger\n":
                time.sleep(60)
            elif received == b"reset\n":
                self.request.sendall(b"reason")
                at_once = struct.pack("ii", 1, 0)
                self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
                return self.request.close()
            self.request.sendall(received)
        self.request.sendall(b"end")


class Proxy(socketserver.StreamRequestHandler):
    def read_head(self):
        return list(iter(lambda: self.rfile.readline().strip(), b""))

    def answer(self, status, body=b""):
        head = b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n" % (status, len(body))
        self.wfile.write(head + body)

    def handle(self):
        # It ignores "Connection: close", to show that no second request can follow the first.
        while head := self.read_head():
            method, target, _ = head[0].split()
            if LOGIN not in head:
                return self.answer(407)
            if method == b"CONNECT" and not target.endswith(b":443"):
                return self.answer(403)
            if method == b"CONNECT":
                self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                return self.answer(200, b"tunnel to %s: %s" % (target, self.read_head()[0]))
            sizes = [int(line[15:]) for line in head if line.startswith(b"Content-Length:")]
            self.answer(200, b"%s %s %s\n" % (method, target, self.rfile.read(sum(sizes))))
            self.request.settimeout(0.5)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def handle_error(self, request, address):
        pass  # clients hang up on purpose


server = Server(("127.0.0.1", 0), {"echo": Echo, "proxy": Proxy}[sys.argv[1]])
print(f"listening on {server.server_address[1]}", flush=True)
server.serve_forever()
