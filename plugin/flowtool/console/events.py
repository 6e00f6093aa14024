"""Server-sent events. They say only that something changed; each page then fetches itself again."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from flowtool.console.site import Routes, Site
from flowtool.errors import FlowError
from flowtool.service.browsing.lookout import Lookout
from flowtool.values import encode

_LOOK_SECONDS = 0.25
_QUIET_SECONDS = 15


async def _events(site: Site, request: Request) -> Response:
    return StreamingResponse(_stream(site, Lookout(site.service)), media_type="text/event-stream")


async def _stream(site: Site, lookout: Lookout) -> AsyncIterator[bytes]:
    spoke = time.monotonic()
    while not site.leaving.is_set():
        news = None
        with suppress(FlowError):  # the pages say what is wrong with the journal
            await lookout.fetch()
            news = lookout.look()
        if news or time.monotonic() - spoke > _QUIET_SECONDS:
            spoke = time.monotonic()
            yield b"data: %s\n\n" % encode(news) if news else b": still here\n\n"
        await asyncio.sleep(_LOOK_SECONDS)


ROUTES: Routes = {"GET /events": _events}
