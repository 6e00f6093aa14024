"""Starts the toolbox server, and gives the `mcp_servers` entries that reach it."""

import json
import socket
import subprocess
import sys
from pathlib import Path

TOOLBOX = str(Path(__file__).with_name("toolbox.py"))
OLD_SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("old_server.py"))]}
TOKEN = "toolbox-token-1234"


def stdio_entry(era, *args, **keys):
    return {"command": sys.executable, "args": [TOOLBOX, "stdio", era, *args], **keys}


class WebToolbox:
    """Its socket listens from the first moment and outlives a restart, so no test waits for a port."""

    def __enter__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._start()
        return self

    def __exit__(self, *exception):
        self._stop()
        self._socket.close()

    def entry(self, path, token=TOKEN, **keys):
        url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/{path}"
        return {"url": url, "headers": {"Authorization": f"Bearer {token}"}, **keys}

    def restart(self):
        self._stop()
        self._start()

    def _start(self):
        descriptor = self._socket.fileno()
        argv = [sys.executable, TOOLBOX, "http", str(descriptor), TOKEN]
        self._process = subprocess.Popen(argv, pass_fds=[descriptor])

    def _stop(self):
        self._process.kill()
        self._process.wait()


def configure(project, **servers):
    project.write("flowtool.yaml", json.dumps({"mcp_servers": servers}))


def call(tool, step=None, **args):
    """A workflow of one `tool` step."""
    steps = [{"id": "call", "type": "tool", "tool": tool, "args": args, **(step or {})}]
    return json.dumps({"description": "Calls a tool.", "steps": steps})
