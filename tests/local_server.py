"""A file server on this computer, which misbehaves on request."""

import hashlib
import re
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.redirects, self.requests = {}, {}, []
        self.cuts = []  # the bytes that each of the next answers ends after
        self.knows_ranges = self.knows_if_range = self.sends_tags = True

    def address(self, name):
        return f"http://127.0.0.1:{self.server_port}/{name}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        server.requests.append((name, self.headers["Range"]))
        if name in server.redirects:
            return self._answer(302, {"Location": server.redirects[name]})
        if name not in server.files:
            return self._answer(404, {})
        data = server.files[name]
        tag = f'"{hashlib.sha256(data).hexdigest()}"'
        headers = {"ETag": tag} if server.sends_tags else {}
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        if not (asked and server.knows_ranges) or (server.knows_if_range and self.headers["If-Range"] != tag):
            return self._answer(200, headers, data)
        if (start := int(asked[1])) >= len(data):
            return self._answer(416, {})
        headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        return self._answer(206, headers, data[start:])

    def _answer(self, status, headers, data=b""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[: self.server.cuts.pop(0)] if data and self.server.cuts else data)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    """Meanwhile no other address can be reached, so that a faulty test cannot ask for a published one."""
    with Server() as server, pytest.MonkeyPatch.context() as patch:
        connect = socket.create_connection

        def only_ours(address, *arguments):
            assert address == server.server_address
            return connect(address, *arguments)

        patch.setattr(socket, "create_connection", only_ours)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
