"""The process's one pool of connections."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx

from flowtool.step import Context, StepError
from flowtool_steps.http.guard import GuardedTransport


async def shared_client(context: Context, *, guarded: bool) -> httpx.AsyncClient:
    return await context.shared((__name__, guarded), lambda: _open(guarded))


@asynccontextmanager
async def _open(guarded: bool) -> AsyncIterator[httpx.AsyncClient]:
    # At INFO, httpx logs every URL, and a query may hold a key.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    try:
        client = await asyncio.to_thread(_create, guarded)  # Loading the CA certificates is slow.
    except (OSError, ImportError, ValueError, httpx.InvalidURL) as error:
        message = f"The proxy or certificate settings in the server's environment don't work: {error}"
        raise StepError("connection_failed", message) from None
    async with client:
        yield client


def _create(guarded: bool) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        transport=GuardedTransport() if guarded else None,
        # The step's `timeout` and the workflow's `concurrency` are the only limits.
        timeout=None,
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=32),
        # Nothing passes from step to step, and a user name in a redirect's URL is not a login.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        auth=httpx.Auth(),
    )
