"""One step's requests. Every URL, be it a redirect's, a page's or a token's, goes out through `_hop`."""

import os
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import httpx

from flowtool.step import Context, StepError
from flowtool_steps.http.client import shared_client
from flowtool_steps.http.guard import CHECK_ADDRESS
from flowtool_steps.http.request import Request, encode_headers, origin, parse_url, with_query

_MAX_REDIRECTS = 20
_DEFAULT_HEADERS = {"accept": "*/*", "accept-encoding": "gzip, deflate", "user-agent": "flowtool"}


@dataclass(frozen=True)
class Credentials:
    """What a request carries only to the session's own origin."""

    headers: Mapping[str, str | None] = field(default_factory=dict)
    query: Mapping[str, str] = field(default_factory=dict)


class Session:
    def __init__(self, context: Context, first_url: httpx.URL, ok_codes: Collection[int] = ()) -> None:
        self._origin = origin(first_url)
        self._context = context
        self._ok_codes = ok_codes
        self._cookies: defaultdict[str, httpx.Cookies] = defaultdict(httpx.Cookies)

    @asynccontextmanager
    async def send(self, request: Request, credentials: Credentials) -> AsyncIterator[httpx.Response]:
        """The response after any redirects, its body still to be read."""
        first = request
        for _ in range(_MAX_REDIRECTS + 1):
            async with self._hop(request, credentials) as response:
                if not response.has_redirect_location or response.status_code in self._ok_codes:
                    yield response
                    return
                request = _redirected(request, response)
        raise StepError(
            "bad_redirect",
            f"{first.method} {first.url} was redirected more than {_MAX_REDIRECTS} times, last to {request.url}.",
        )

    @asynccontextmanager
    async def _hop(self, request: Request, credentials: Credentials) -> AsyncIterator[httpx.Response]:
        if origin(request.url) != self._origin:
            credentials = Credentials()
            if request.body:
                raise StepError(
                    "bad_redirect",
                    f"{self._origin} sent the request on to {request.url}. A body may hold credentials, "
                    "so it goes to no other origin. If you trust that URL, request it directly.",
                )
        cookies = self._cookies[origin(request.url)]
        outgoing = _outgoing(request, credentials, cookies)
        check_address = self._context.reach(request.url.raw_host.decode())
        outgoing.extensions[CHECK_ADDRESS] = check_address
        client = await shared_client(self._context, guarded=check_address is not None)
        with _network_errors(outgoing):
            async with aclosing(await client.send(outgoing, stream=True)) as response:
                cookies.extract_cookies(response)
                yield response


def _outgoing(request: Request, credentials: Credentials, cookies: httpx.Cookies) -> httpx.Request:
    body = request.body
    content = body.content if body else b""
    defaults = {**_DEFAULT_HEADERS, "content-type": body.media_type if body else None}
    # Only the body knows its length; one copied from another request would break this one.
    framing = {"content-length": str(body.size) if body else None, "transfer-encoding": None}
    outgoing = httpx.Request(
        request.method,
        with_query(request.url, credentials.query),
        headers=encode_headers(defaults, credentials.headers, framing),
        # httpx would take a file for a blocking iterable.
        content=content if isinstance(content, bytes) else aiter(content),
    )
    outgoing.headers.encoding = "utf-8"  # httpx would take ASCII, which a cookie need not be
    cookies.set_cookie_header(outgoing)
    return outgoing


def _redirected(request: Request, response: httpx.Response) -> Request:
    url = parse_url(response.headers["location"], request.url)
    # As browsers do. httpx would also turn a DELETE into a GET on 302, which then looks like success.
    status, method = response.status_code, request.method
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        return Request("GET", url)
    return Request(method, url, request.body)


@contextmanager
def _network_errors(request: httpx.Request) -> Iterator[None]:
    try:
        yield
    except (httpx.InvalidURL, UnicodeError) as error:
        # httpx works out a redirect's URL even when it is not to follow it.
        message = f"{request.method} {request.url} led to a URL that is not valid: {error}"
        raise StepError("bad_url", message) from None
    except httpx.RequestError as error:
        message = f"{request.method} {request.url} failed: {_cause(error)}"
        raise StepError("connection_failed", message) from None


def _cause(error: BaseException) -> str:
    """httpx often says nothing, or only that all attempts failed; the system's reason lies beneath."""
    beneath: BaseException | None = error
    while beneath:
        if isinstance(beneath, ConnectionError) and beneath.errno:
            return os.strerror(beneath.errno)
        beneath = beneath.__cause__ or beneath.__context__
    return str(error) or "the connection was closed"
