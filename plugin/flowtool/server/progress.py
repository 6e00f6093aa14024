"""Tells the client how a run is getting on, while its call waits."""

import asyncio
from collections.abc import Awaitable

from mcp.server.session import ServerSession

from flowtool.service.replies import Reply
from flowtool.service.runs.progress import Follower, News
from flowtool.values import clip

_LOOK_SECONDS = 0.1
_HEARTBEAT_LOOKS = 50


async def with_progress(session: ServerSession, follower: Follower, waiting: Awaitable[Reply]) -> Reply:
    reply = asyncio.ensure_future(waiting)
    said, count, looks = "", 0, 0
    try:
        while True:
            await asyncio.wait([reply], timeout=_LOOK_SECONDS)
            if reply.done() and reply.exception():
                return reply.result()
            message, looks = _progress_line(await follower.look()) or said, looks + 1
            if message != said or looks % _HEARTBEAT_LOOKS == 0:
                said, count = message, count + 1
                await session.report_progress(count, None, message)
            if reply.done():
                return reply.result()
    finally:
        reply.cancel()


def _progress_line(news: News) -> str:
    parts = [f"{each.get('title', each['id'])} {each['status']}" for each in news.ended[-5:]]
    for each in news.going[-5:]:
        items = f" ({each.get('items_ended', 0)}/{each['items']})" if "items" in each else ""
        parts.append(f"{each.get('title', each['id'])} {each['status']}{items}")
    return clip(", ".join(parts), 300)
