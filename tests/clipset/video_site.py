"""A video site on loopback, which misbehaves to order."""

from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit


def serve(body, kind="video/mp4", cut_at=None):
    """An answer that honours Range, and hangs up after `cut_at` bytes."""

    def answer(request):
        start = int(request.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        request.send_response(206 if start else 200)
        request.send_header("Content-Type", kind)
        request.send_header("Content-Length", str(len(body) - start))
        if start:
            request.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        request.end_headers()
        with suppress(ConnectionError):
            request.wfile.write(body[start:cut_at])

    return answer


def refuse(status, words=None, **headers):
    def answer(request):
        request.send_response(status, words)
        for name, value in {"Content-Length": "0", **headers}.items():
            request.send_header(name, value)
        request.end_headers()

    return answer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        parts = urlsplit(self.path)
        name = parts.query.removeprefix("v=") if parts.path == "/watch" else parts.path[1:]
        answers = self.server.answers.get(name, [refuse(404)])
        (answers.pop(0) if len(answers) > 1 else answers[0])(self)

    def log_message(self, *_):
        pass


@contextmanager
def video_site():
    """`answers[name]` are given in turn, and the last one from then on."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as site:
        site.answers, site.requests = {}, []
        site.url = f"http://127.0.0.1:{site.server_port}"
        Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()
