"""Starts a contestant's server, and talks MCP to it over stdio."""

import os
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from time import perf_counter

import psutil
from mcp import Client, StdioServerParameters, stdio_client


@dataclass
class Served:
    client: Client
    process: psutil.Process
    start_ms: float
    """From starting the process to having its list of tools."""

    def peak_mb(self):
        """Of the server's own process, without its children. None where the system doesn't say."""
        status = Path(f"/proc/{self.process.pid}/status")
        if not status.exists():
            return None
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024


@asynccontextmanager
async def serve(contestant, home):
    command, *args = map(str, contestant.command())
    server = StdioServerParameters(
        command=command, args=args, cwd=contestant.folder, env=isolated(home) | contestant.variables(home)
    )
    others = set(psutil.Process().children())
    with contestant.log.open("a") as log:
        began = perf_counter()
        # The peers know only the handshake, so it is what everyone gets.
        async with Client(stdio_client(server, log), mode="legacy", validate_tool_results=False) as client:
            await client.list_tools()
            start_ms = (perf_counter() - began) * 1000
            [process] = set(psutil.Process().children()) - others
            yield Served(client, process, start_ms)


def isolated(home):
    """Variables that keep a program out of the real home folder and off the network."""
    home.mkdir(parents=True, exist_ok=True)
    proxy = f"http://127.0.0.1:{_dead_end().getsockname()[1]}"
    proxies = {name: proxy for scheme in ("http", "https") for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY")}
    # So that the flowtool that is measured is the one that the bench itself would import.
    imports = {"PYTHONPATH": os.environ["PYTHONPATH"]} if "PYTHONPATH" in os.environ else {}
    return {"HOME": str(home), **proxies, **imports}


@cache
def _dead_end():
    """A port of our own on which nothing listens."""
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    return reserved
