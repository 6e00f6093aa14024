"""A bare JSON-RPC client, for tests that need the server's process in hand."""

import json
import re
from pathlib import Path

import psutil


class Wire:
    def __init__(self, project, person=None):
        """`person` fills in a dialog, given its message."""
        self.process = project.spawn("serve", bufsize=0)
        self._lines = open(self.process.stdout.fileno(), "rb", closefd=False)  # noqa: SIM115
        self._person = person
        self._id = 0
        client = {"name": "test", "version": "0"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}, "clientInfo": client}
        self._result(self._request("initialize", hello))
        self._send({"method": "notifications/initialized"})

    def call(self, tool, /, **arguments):
        return self._result(self.send_call(tool, **arguments))["structuredContent"]

    def send_call(self, tool, /, **arguments):
        return self._request("tools/call", {"name": tool, "arguments": arguments})

    def receive(self):
        if not (line := self._lines.readline()).endswith(b"\n"):
            raise ConnectionError("the server has gone")
        return json.loads(line)

    def close_input(self):
        self.process.stdin.close()

    def terminate(self):
        self.process.terminate()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status")
        if not status.exists():
            return psutil.Process(self.process.pid).memory_info().rss
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024

    def _request(self, method, params):
        self._id += 1
        self._send({"id": self._id, "method": method, "params": params})
        return self._id

    def _send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def _result(self, request_id):
        while True:
            message = self.receive()
            if message.get("method") == "elicitation/create":
                content = self._person(message["params"]["message"])
                self._send({"id": message["id"], "result": {"action": "accept", "content": content}})
            elif "method" not in message and message.get("id") == request_id:
                return message["result"]
