"""An MCP server, with no SDK, whose tools each misbehave in one way."""

import json
import os
import sys

NOISE = b'hello\n\xff\xfe\x00\n{"level": "info"}\n[1]\n\n{"jsonrpc": "2.0", "id": 999999, "result": {}}\n'
TOOLS = ("fine", "hangs", "dies", "noisy", "floods", "babbles", "garbles", "misencodes")


def reply(request, **content):
    line = json.dumps({"jsonrpc": "2.0", "id": request["id"], **content}, ensure_ascii=False)
    os.write(1, line.encode("latin-1") + b"\n")


def call(request, tool):
    if tool == "hangs":
        return
    if tool == "dies":
        os.write(1, b'{"jsonrpc": "2.0", "id"')
        os._exit(7)
    if tool == "noisy":
        os.write(1, NOISE)
        os.write(2, NOISE * 10_000)
    while tool == "floods":
        os.write(1, b"x" * 2**16)
    while tool == "babbles":
        os.write(1, b"y\n" * 2**15)
    text = "caf\xe9" if tool == "misencodes" else "ok"
    reply(request, result={"content": 5 if tool == "garbles" else [{"type": "text", "text": text}]})


for request in map(json.loads, sys.stdin):
    if request.get("method") == "initialize":
        about = {"name": "unruly", "version": "1"}
        reply(request, result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about})
    elif request.get("method") == "tools/list":
        reply(request, result={"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]})
    elif request.get("method") == "tools/call":
        call(request, request["params"]["name"])
    elif "id" in request:
        reply(request, error={"code": -32601, "message": "no such method"})
