"""Web servers whose reply never ends, met by a server with little memory."""

import json
import resource
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

MIB = 2**20


class Endless(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if self.path == "/events" else "application/json")
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(b"data: ")
            while True:
                self.wfile.write(b"x" * MIB)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endless) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("type: http, url: URL", "limits.output_bytes"),
        ("type: tool, tool: json.any", "limits.output_bytes"),
        ("type: tool, tool: events.any", "limit"),
        ("type: model, prompt: Go.", "64 MiB"),
    ],
)
def test_a_reply_without_end_fails_its_step_at_a_limit(project, serve, url, keys, words):
    servers = {name: {"url": f"{url}/{name}"} for name in ("json", "events")}
    models = {"default": {"model": "openai-chat:any", "base_url": url, "api_key": "not-a-real-key"}}
    project.configure(json.dumps({"limits": {"output_bytes": 2 * MIB}, "mcp_servers": servers, "models": models}))
    project.workflow("job", f"steps: [{{id: a, timeout: 20, {keys.replace('URL', url)}}}]")
    wire = serve(lambda: resource.setrlimit(resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB)))
    assert words in wire.call("job")["error"]["message"]
    assert wire.peak_memory() < 400 * MIB
