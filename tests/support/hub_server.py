"""Serves the current folder on loopback, with ranges, and logs each request to the file `log`.

Files beside NAME change how it is served: NAME.cut breaks it off half way, once; NAME.whole ignores
ranges; NAME.moved holds a URL to redirect to; NAME.fails holds statuses to answer with first, one
at a time; NAME.damaged is sent in its place. /api and /datasets need the token "secret".

/api/datasets/OWNER/NAME/tree/COMMIT lists /datasets/OWNER/NAME/resolve/COMMIT, two entries a page.
"""

import contextlib
import hashlib
import http.server
import json
import pathlib
import urllib.parse

FAILURE_HEADERS = {"401": ("WWW-Authenticate", "Basic"), "429": ("RateLimit", '"api";r=0;t=0')}


def describe(file, root):
    entry = {"type": "file" if file.is_file() else "directory", "path": str(file.relative_to(root))}
    entry["size"] = file.stat().st_size
    if file.suffix == ".parquet":
        entry["lfs"] = {"oid": hashlib.sha256(file.read_bytes()).hexdigest()}
    return entry


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        wanted, token = self.headers.get("Range", ""), self.headers.get("Authorization", "")
        with open("log", "a") as log:
            print(self.path, wanted, token, file=log)
        path, _, query = self.path.partition("?")
        name = "." + urllib.parse.unquote(path.replace("%2F", "%252F"))
        file, cut, whole, moved, fails, damaged = (
            pathlib.Path(name + end)
            for end in ("", ".cut", ".whole", ".moved", ".fails", ".damaged")
        )
        if self.path.startswith(("/api", "/datasets")) and token != "Bearer secret":
            return self.send_error(401)
        if fails.exists() and fails.read_text():
            return self.fail(fails)
        if "/tree/" in path and not file.exists():
            return self.list_files(path, urllib.parse.parse_qs(query))
        if damaged.exists():
            file = damaged
        if moved.exists():
            self.send_response(302)
            self.send_header("Location", moved.read_text())
            return self.end_headers()
        if not file.is_file():
            return self.send_error(404)

        start = 0 if whole.exists() else int(wanted.strip("bytes=-") or 0)
        size = file.stat().st_size - start
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", size)
        self.end_headers()
        with file.open("rb") as content, contextlib.suppress(ConnectionError):
            self.connection.sendfile(content, start, size // 2 if cut.exists() else None)
        cut.unlink(missing_ok=True)

    def fail(self, fails):
        status, *later = fails.read_text().split()
        fails.write_text(" ".join(later))
        self.send_response(int(status))
        self.send_header(*FAILURE_HEADERS.get(status, ("Retry-After", 0)))
        self.end_headers()

    def list_files(self, path, query):
        root = pathlib.Path(path.removeprefix("/api/").replace("/tree/", "/resolve/"))
        if not root.is_dir():
            return self.send_error(404)
        files = sorted(root.rglob("*") if "recursive" in query else root.iterdir())
        start = int(query.get("cursor", [0])[0])
        self.send_response(200)
        if start + 2 < len(files):
            host = self.headers["Host"]
            link = f"http://{host}{path}?recursive=true&cursor={start + 2}"
            self.send_header("Link", f'<{link}>; rel="next"')
        self.end_headers()
        page = [describe(file, root) for file in files[start:start + 2]]
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, *arguments):
        pass


server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
