"""Serve files on the loopback interface with injected faults, and write source tables for those files."""

import hashlib
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pandas as pd

REPOSITORY, COMMIT = "owner/corpus", "0" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(self.path).lstrip("/")
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.accepts_ranges else 0
        server.requests.append((path, offset))
        fault = server.faults[path].pop(0) if server.faults[path] else None
        content = server.files.get(path)
        if content is None or isinstance(fault, int) or offset >= len(content):
            self.send_response(fault or (404 if content is None else 416))
            self.send_header("Retry-After", "1" if fault == 429 else "0")
            self.end_headers()
            return
        body = content[offset:]
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "drop" else body)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """A file server. `faults[path]` lists the next responses: an HTTP status, or "drop" for half of the body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests, self.accepts_ranges = {}, defaultdict(list), [], True

    def add_source(self, name, content, **columns):
        """Serve a file, and return its row of a table in `sources/`."""
        self.files[f"{REPOSITORY}/{COMMIT}/data/{name}"] = content
        checksum = hashlib.sha256(content).hexdigest()
        return {"location": 1, "file": name, "sha256": checksum, "size_bytes": len(content), "transform": ""} | columns


@contextmanager
def start_server():
    """Yield a `Server` that runs in a background thread."""
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def write_source_tables(directory, **tables):
    """Write each list of rows in `tables` as `directory/<name>.csv`, and the matching `locations.csv`."""
    directory.mkdir(exist_ok=True)
    tables["locations"] = [{"location": 1, "repository": REPOSITORY, "commit": COMMIT, "directory": "data"}]
    for name, rows in tables.items():
        pd.DataFrame(rows, dtype=object).to_csv(directory / f"{name}.csv", index=False)
