"""The parts of a request: URL, query, headers and body."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote, unquote_plus, urlencode

import httpx

from flowtool.step import Json, StepError, as_text
from flowtool_steps.files import Source

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True)
class Body:
    content: bytes | Source
    media_type: str

    @classmethod
    def form(cls, values: Mapping[str, Json]) -> "Body":
        return cls(urlencode(list(_pairs(values))).encode(), "application/x-www-form-urlencoded")

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.size


@dataclass(frozen=True)
class Request:
    method: str
    url: httpx.URL
    body: Body | None = None

    def __post_init__(self) -> None:
        if not _TOKEN.fullmatch(self.method):
            raise StepError("bad_request", f"{self.method!r} is not an HTTP method.")


def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = base.join(text.strip()) if base else httpx.URL(text.strip())
        if url.scheme not in ("http", "https") or not url.host or "%" in url.host:
            raise ValueError("it must start with http:// or https:// and a valid host")
        if not 0 <= (url.port or 0) <= 65535:
            raise ValueError("its port is out of range")
    except (httpx.InvalidURL, ValueError) as error:
        raise StepError("bad_url", f"Can't request {text}: {str(error).rstrip('.')}.") from None
    return url


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def with_query(url: httpx.URL, values: Mapping[str, Json]) -> httpx.URL:
    """`values` replace those of the same name. The rest keep their exact spelling, which may be signed."""
    if not values:
        return url
    own = url.query.decode().split("&")
    kept = [pair for pair in own if unquote_plus(pair.partition("=")[0]) not in values]
    query = "&".join(filter(None, [*kept, urlencode(list(_pairs(values)), quote_via=quote)]))
    try:
        return url.copy_with(query=query.encode() or None)
    except httpx.InvalidURL as error:
        raise StepError("bad_url", f"{error}. Send large values in json or form.") from None


def _pairs(values: Mapping[str, Json]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                yield name, as_text(item)


def encode_headers(*layers: Mapping[str, str | None]) -> dict[bytes, bytes]:
    """A later layer wins, whatever the name's case, and null removes."""
    encoded = {}
    for name, value in {name.lower(): value for layer in layers for name, value in layer.items()}.items():
        if value is None:
            continue
        if not _TOKEN.fullmatch(name):
            raise StepError("bad_request", f"{name!r} is not a valid header name.")
        if _CONTROL.search(value):
            message = f"The value of the header {name} holds a line break or another control character."
            raise StepError("bad_request", message)
        encoded[name.encode()] = value.strip(" \t").encode()
    return encoded
