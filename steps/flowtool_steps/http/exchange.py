"""Carries out an `http` step: one request into the output, or one for each page."""

import mimetypes
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

import httpx
import msgspec.json

from flowtool.step import Context, StepError
from flowtool_steps.files import Source
from flowtool_steps.http.auth import Auth, Basic
from flowtool_steps.http.credentials import authenticate
from flowtool_steps.http.request import Body, Request, origin, parse_url, with_query
from flowtool_steps.http.response import (
    START_BYTES,
    charset,
    failure,
    is_json,
    next_link,
    parse_json,
    read_body,
)
from flowtool_steps.http.session import Credentials, Session
from flowtool_steps.http.step import Http
from flowtool_steps.pagination import Cursor, Page, collect_pages


async def carry_out(step: Http, method: str, body_key: str | None, context: Context) -> None:
    url = with_query(parse_url(step.url), step.query)
    auth = step.auth
    if url.userinfo:
        auth = auth or Auth(basic=Basic(user=url.username, password=url.password))
        url = url.copy_with(userinfo=b"")
    with _open_body(step, body_key, context) as body:
        exchange = _Exchange(step, Request(method, url, body), auth, context)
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
    def __init__(self, step: Http, first: Request, auth: Auth | None, context: Context) -> None:
        self._step = step
        self._first = first
        self._auth = auth
        self._context = context
        self._session = Session(context, first.url, step.ok_codes or ())
        self._last_page_url = first.url
        variables = context.environment()
        self._trace = {name: variables.get(name.upper()) for name in ("traceparent", "tracestate")}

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
        if "/" not in cursor and "?" not in cursor:
            raise StepError(
                "bad_page",
                f"paginate.next gave the text {cursor}, which is not a URL. "
                'To send it as a query value, give a map, as in {"cursor": page.next_cursor}.',
            )
        return parse_url(cursor, self._last_page_url)

    @asynccontextmanager
    async def _send(self, request: Request) -> AsyncIterator[httpx.Response]:
        """With the step's credentials, and once more with a new token if an OAuth token is refused."""
        refused = None
        while True:
            login = await authenticate(self._auth, self._context, refused)
            credentials = Credentials({**self._trace, **self._step.headers, **login.headers}, login.query)
            async with self._session.send(request, credentials) as response:
                if refused or not self._needs_new_token(request, response):
                    fields = {"status_code": response.status_code, "headers": dict(response.headers.items())}
                    self._context.output.fields.update(fields)
                    yield response
                    return
            refused = login

    def _needs_new_token(self, request: Request, response: httpx.Response) -> bool:
        # A POST that was answered with a redirect to a GET has had its effect, and must not be repeated.
        refused_as_sent = self._is_home(response) and response.request.method == request.method
        return response.status_code == 401 and refused_as_sent and bool(self._auth and self._auth.oauth2)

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
        if self._is_ok(response):
            return
        note = ""
        if response.status_code in (401, 403) and not self._is_home(response):
            note = f" (auth and headers go only to {self._session.origin})"
        elif response.is_success:
            note = ", which ok_codes does not list"
        raise failure("http_status", response, body, note)

    def _is_ok(self, response: httpx.Response) -> bool:
        return self._step.is_ok(response.status_code)

    def _is_home(self, response: httpx.Response) -> bool:
        return origin(response.url) == self._session.origin

    def _encoding(self, response: httpx.Response) -> str:
        return self._step.encoding or charset(response)
