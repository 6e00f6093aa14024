"""The conformance suite can send no token, so it goes through this, which adds one and changes nothing else."""

import asyncio
import re
from contextlib import asynccontextmanager, contextmanager, suppress

_REQUEST_LINE = re.compile(rb"((?:GET|POST|DELETE|PUT|OPTIONS) /\S* HTTP/1\.1\r\n)")


@contextmanager
def doorway(served):
    """Gives the URL of the MCP endpoint."""
    header = f"Authorization: Bearer {served.token}\r\n".encode()

    async def pipe(reader, writer, change):
        with suppress(ConnectionError):
            while chunk := await reader.read(2**16):
                writer.write(change(chunk))
        writer.close()

    async def relay(client_reader, client_writer):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(served.url.rpartition(":")[2]))
        requests = pipe(client_reader, writer, lambda chunk: _REQUEST_LINE.sub(rb"\1" + header, chunk))
        await asyncio.gather(requests, pipe(reader, client_writer, bytes))

    @asynccontextmanager
    async def listening():
        async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp"

    with served.project.portal.wrap_async_context_manager(listening()) as url:
        yield url
