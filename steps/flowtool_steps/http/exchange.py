"""Carries out an `http` step: one request into the output, or one for each page."""

import mimetypes
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

import httpx
import msgspec.json

from flowtool.step import Context, StepError
from flowtool_steps.files import Source
from flowtool_steps.http.request import Body, Request, parse_url, with_query
from flowtool_steps.http.response import (
    START_BYTES,
    charset,
    failure,
    is_json,
    next_link,
    parse_json,
    read_body,
)
from flowtool_steps.http.sender import Sender
from flowtool_steps.http.session import Session
from flowtool_steps.http.step import Http
from flowtool_steps.pagination import Cursor, Page, collect_pages


async def carry_out(step: Http, method: str, body_key: str | None, context: Context) -> None:
    sender = Sender(step.url, step.auth, step.headers, context)
    with _open_body(step, body_key, context) as body:
        exchange = _Exchange(step, Request(method, with_query(sender.url, step.query), body), sender, context)
        if step.paginate:
            await collect_pages(step.paginate, exchange.fetch_page, context.output)
        else:
            await exchange.fetch()


@contextmanager
def _open_body(step: Http, key: str | None, context: Context) -> Iterator[Body | None]:
    match key:
        case "json":
            yield Body(msgspec.json.encode(step.json_), "application/json")
        case "form":
            yield Body.form(step.form)
        case "body":
            yield Body(step.body.encode(), "text/plain; charset=utf-8")
        case "body_file":
            media_type, compression = mimetypes.guess_type(step.body_file)
            with Source(context.resolve(step.body_file)) as source:
                yield Body(source, media_type if media_type and not compression else "application/octet-stream")
        case _:
            yield None


class _Exchange:
    def __init__(self, step: Http, first: Request, sender: Sender, context: Context) -> None:
        self._step = step
        self._first = first
        self._sender = sender
        self._context = context
        self._session = Session(context, first.url, step.ok_codes or ())
        self._last_page_url = first.url

    async def fetch(self) -> None:
        async with self._send(self._first) as response:
            start = await self._keep_body(response)
        self._require_ok(response, start)

    async def fetch_page(self, cursor: Cursor | None) -> Page:
        async with self._send(replace(self._first, url=self._page_url(cursor))) as response:
            # After the first page, the output already holds items.
            keeps = cursor is None and not self._is_ok(response)
            body = await (self._keep_body(response) if keeps else read_body(response))
        self._require_ok(response, body)
        self._last_page_url = response.url
        try:
            return Page(parse_json(body, self._encoding(response)), next_link(response))
        except ValueError as error:
            raise failure("bad_page", response, body, f", but a page must be JSON ({error})") from None

    def _page_url(self, cursor: Cursor | None) -> httpx.URL:
        if not isinstance(cursor, str):
            return with_query(self._first.url, cursor or {})
        is_from_expression = self._step.paginate and self._step.paginate.next
        if is_from_expression and "/" not in cursor and "?" not in cursor:
            raise StepError(
                "bad_page",
                f"paginate.next gave the text {cursor}, which is not a URL. "
                'To send it as a query value, give a map, as in {"cursor": page.next_cursor}.',
            )
        return parse_url(cursor, self._last_page_url)

    @asynccontextmanager
    async def _send(self, request: Request) -> AsyncIterator[httpx.Response]:
        async with self._sender.send(self._session, request) as response:
            self._context.output.fields.update(status_code=response.status_code, headers=dict(response.headers.items()))
            yield response

    async def _keep_body(self, response: httpx.Response) -> bytes:
        """Stream the body into the output, and give its start."""
        output = self._context.output
        output.encoding = self._encoding(response)
        start = b""
        async for chunk in response.aiter_bytes():
            output.write(chunk)
            start += chunk[: START_BYTES - len(start)]
        if start.strip() and is_json(response):
            output.format = "json"
        return start

    def _require_ok(self, response: httpx.Response, body: bytes) -> None:
        if not self._is_ok(response):
            note = ", which ok_codes does not list" if response.is_success else self._sender.why_refused(response)
            raise failure("http_status", response, body, note)

    def _is_ok(self, response: httpx.Response) -> bool:
        return self._step.is_ok(response.status_code)

    def _encoding(self, response: httpx.Response) -> str:
        return self._step.encoding or charset(response)
