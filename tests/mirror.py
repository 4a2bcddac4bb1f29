"""A loopback server that stands in for every download address."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests = {}, []
        self.ranges = []
        self.faults = {}
        """For a path, what goes wrong in its next requests."""
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        faults = self.server.faults.get(self.path)
        fault = faults.pop(0) if faults else None
        body = self.server.files.get(self.path)
        offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.server.ranges.append(offset)
        success, remainder = 206 if offset else 200, (body or b"")[offset:]
        status, headers, body = {
            None: (404, {}, b"")
            if body is None
            else (success, {}, remainder)
            if remainder or not offset
            else (416, {}, b""),
            "truncated": (success, {"Content-Length": len(remainder)}, remainder[:100]),
            "range_ignored": (200, {}, body),
            "rate_limited": (429, {}, b""),
            "cut": (200, {"Content-Length": 10**6}, b"x" * 100),
            "wrong": (200, {}, b"other bytes"),
            "page": (200, {"Content-Type": "text/html"}, b"<html>Sign in</html>"),
            "redirect": (302, {"Location": self.path}, b""),
            "busy": (429, {"Retry-After": 0}, b""),
            "gone": (404, {}, b""),
        }[fault]
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
