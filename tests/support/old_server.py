"""An MCP server with the manners of early ones, and no SDK.

It prints a banner, exits unless the first request is `initialize`, and cuts text inside a surrogate pair.
"""

import json
import os
import sys

RESULTS = {
    "initialize": {
        "protocolVersion": "2024-11-05",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "old", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "cut.text", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": f"{os.environ.get('GREETING', 'cut')} \ud83d"}]},
}

print("Old server ready!", flush=True)
for number, line in enumerate(sys.stdin):
    request = json.loads(line)
    if number == 0 and request["method"] != "initialize":
        sys.exit("expected initialize")
    if "id" in request:
        print(
            json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": RESULTS[request["method"]]}),
            flush=True,
        )
