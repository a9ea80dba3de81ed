"""Two servers on loopback, one with TLS, that hang up on whoever has begun to send."""

import socket
import ssl
import threading

tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("cert.pem", "key.pem")


def serve(listener, wrap):
    while True:
        with wrap(listener.accept()[0]) as client:
            client.recv(1)
            # After this, the client's next write fails with EPIPE and not with ECONNRESET.
            client.shutdown(socket.SHUT_WR)


plain, secure = (socket.create_server(("127.0.0.1", 0)) for _ in range(2))
threading.Thread(target=serve, args=(plain, lambda client: client)).start()
ports = plain.getsockname()[1], secure.getsockname()[1]
print("listening on http://127.0.0.1:%d https://127.0.0.1:%d" % ports, flush=True)
serve(secure, lambda client: tls.wrap_socket(client, server_side=True))
