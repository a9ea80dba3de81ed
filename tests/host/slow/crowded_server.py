"""A web server on loopback whose queue is full, so that nobody can connect until SIGUSR1."""

import signal
import socket

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
listener = socket.create_server(("127.0.0.1", 0), backlog=0)
filler = socket.create_connection(listener.getsockname())
print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)

signal.sigwait([signal.SIGUSR1])
listener.accept()
while True:
    connection, _ = listener.accept()
    with connection:
        connection.recv(65536)
        connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
