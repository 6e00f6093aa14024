"""`flowtool serve --http` in a process of its own, on a free port of loopback."""

import re
from contextlib import asynccontextmanager, contextmanager

import httpx
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from support.project import Session

TOKEN = "a-token-for-these-tests"


class Served:
    def __init__(self, project, token=TOKEN):
        """With no token, it takes the one that the server makes."""
        self.project = project
        if token:
            project.env["FLOWTOOL_TOKEN"] = token
        self.process = project.spawn("serve", "--http", "127.0.0.1:0", text=True)
        greeting = self.process.stderr.readline()
        assert greeting.startswith("Serving"), greeting + self.process.stderr.read()
        self.url = re.search(r"(http://\S+)/mcp", greeting)[1]
        self.token = token or self.process.stderr.readline().split()[-1]
        self.headers = {"Authorization": f"Bearer {self.token}"}

    def request(self, method, path, headers=None, **options):
        """A header given as None is left out."""
        sent = {name: value for name, value in (self.headers | (headers or {})).items() if value is not None}
        return httpx.request(
            method, self.url + path, headers=sent, timeout=60, trust_env=False, verify=False, **options
        )

    def post(self, path, body=None, **options):
        return self.request("POST", path, json=body, **options)

    @contextmanager
    def connect(self, mode, **options):
        @asynccontextmanager
        async def connected():
            async with httpx2.AsyncClient(headers=self.headers, timeout=60, trust_env=False, verify=False) as http:
                transport = streamable_http_client(f"{self.url}/mcp", http_client=http)
                async with Client(transport, mode=mode, cache=None, **options) as client:
                    yield client

        with self.project.portal.wrap_async_context_manager(connected()) as client:
            yield Session(self.project.portal, client)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0
        assert "Traceback" not in self.process.stderr.read()
