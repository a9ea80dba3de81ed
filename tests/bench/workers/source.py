"""Sends 1 GiB to each caller on loopback, until its parent closes its stdout."""

import select
import socket
import sys

server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
events, megabyte = select.poll(), bytes(1 << 20)
events.register(server, select.POLLIN)
events.register(sys.stdout, 0)
while all(ready == server.fileno() for ready, _ in events.poll()):
    with server.accept()[0] as caller:
        for _ in range(1 << 10):
            caller.sendall(megabyte)
