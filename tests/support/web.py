"""A real HTTP server on loopback, which records what it is sent."""

import json
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query, keep_blank_values=True)


@dataclass
class Reply:
    body: object = b""
    """Bytes as they are; anything else goes as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


def redirect(location, status=302):
    return Reply(status=status, headers={"Location": location})


class Web:
    def __init__(self):
        self.requests = []
        self.closing = threading.Event()
        self._routes = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.web = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def on(self, path, *replies):
        """Each reply, or function from a request to one, is used in turn. The last repeats."""
        self._routes[path] = list(replies)

    def sent_to(self, path):
        return [request for request in self.requests if urlsplit(request.target).path == path]

    def answer(self, request):
        self.requests.append(request)
        replies = self._routes.get(urlsplit(request.target).path, [Reply()])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        return reply(request) if callable(reply) else reply

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.web.answer(Received(self.command, self.path, self.headers, sent))
        if reply is None:
            self.close_connection = True
            return
        body, headers = reply.body, reply.headers
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
        self.close_connection |= int(headers.get("Content-Length", 0)) > len(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass


def workflow(result="steps.it.data", **keys):
    """A workflow whose one step, `it`, is an `http` step with these keys."""
    step = {"id": "it", "type": "http", **keys}
    return json.dumps({"description": "A request.", "steps": [step], "result": f"${{{{ {result} }}}}"})
