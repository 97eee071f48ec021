"""The requests of Google Cloud Storage's JSON API that c2v makes, answered on loopback.

It follows Google's documentation of generations and of `ifGenerationMatch`, where 0 means absent.
"""

import json
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class GoogleMock(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, bucket):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bucket, self.objects, self.turn = bucket, {}, threading.Lock()
        self.requests = []
        self.failures = []
        """Statuses with which the next requests are answered."""
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body, url = self.rfile.read(int(self.headers["Content-Length"] or 0)), urlsplit(self.path)
        bucket, _, key = url.path.partition("/b/")[2].partition("/o")
        with self.server.turn:
            self.server.requests.append(f"{self.command} {self.path}")
            if self.server.failures or bucket != self.server.bucket:
                status, reply = self.server.failures.pop() if self.server.failures else 404, None
            else:
                status, reply = self.act(unquote(key[1:]), dict(parse_qsl(url.query)), body)
        if not isinstance(reply, bytes):
            reply = json.dumps(reply or {"error": {"code": status, "message": "No."}}).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(reply))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_DELETE = answer

    def act(self, key, query, body):
        objects = self.server.objects
        if self.command == "POST":
            key = query["name"]
            generation = objects[key][0]["generation"] if key in objects else "0"
            if query.get("ifGenerationMatch", generation) != generation:
                return 412, None
            resource = {"name": key, "size": str(len(body)), "generation": str(time.time_ns())}
            objects[key] = resource | {"updated": f"{datetime.now(UTC):%FT%T.%fZ}"}, body
            return 200, objects[key][0]
        if not key:
            return 200, self.page(query)
        if key not in objects:
            return 404, None
        if self.command == "DELETE":
            del objects[key]
            return 204, b""
        resource, content = objects[key]
        if self.headers["Range"] is None:
            return 200, content if query.get("alt") == "media" else resource
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        return (206, content[first : last + 1]) if first < len(content) else (416, None)

    def page(self, query):
        prefix, found = query.get("prefix", ""), {}
        for key, (resource, _) in self.server.objects.items():
            name, slash, _ = key.removeprefix(prefix).partition(query.get("delimiter", "\0"))
            if key.startswith(prefix) and prefix + name + slash > query.get("pageToken", ""):
                found[prefix + name + slash] = None if slash else resource
        names = sorted(found)[: int(query["maxResults"])]
        return {
            "items": [found[name] for name in names if found[name]],
            "prefixes": [name for name in names if not found[name]],
        } | ({"nextPageToken": names[-1]} if len(names) < len(found) else {})

    def log_message(self, *_):
        pass
