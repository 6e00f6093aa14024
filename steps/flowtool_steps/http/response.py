"""What a response says: its data, its next page, and why it failed."""

import re
import time
from email.message import Message
from email.utils import mktime_tz, parsedate_tz

import httpx
import msgspec.json

from flowtool.step import Json, StepError
from flowtool_steps.charsets import is_encoding

START_BYTES = 4096
_SHOWN_CHARACTERS = 500
_MAX_HELD_BYTES = 256 << 20
_LINK = re.compile(r'(<[^<>]*>|[^\s,;]+)((?:"[^"]*"|[^,])*)')


def charset(response: httpx.Response) -> str:
    name = response.charset_encoding
    return name if name and is_encoding(name) else "utf-8"


def is_json(response: httpx.Response) -> bool:
    media_type: str = response.headers.get("content-type", "").partition(";")[0]
    return media_type.strip().lower().endswith(("/json", "+json"))


def next_link(response: httpx.Response) -> str | None:
    """httpx's own `links` misses one with `;` in its URL or `=` in a title, and the list would end early."""
    for target, parameters in _LINK.findall(response.headers.get("link", "")):
        header = Message()
        header["link"] = parameters
        if "next" in str(header.get_param("rel", "", "link")).strip("'").lower().split():
            return str(target).strip("<> ")
    return None


async def read_body(response: httpx.Response) -> bytes:
    """All of it, in memory."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > _MAX_HELD_BYTES:
            raise StepError("too_large", f"{summary(response)}, with over {_MAX_HELD_BYTES >> 20} MiB.")
    return bytes(body)


def parse_json(body: bytes, encoding: str) -> Json:
    """Null for an empty body. Raises ValueError."""
    try:
        return msgspec.json.decode(body.decode(encoding).removeprefix("\ufeff") or "null")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def summary(response: httpx.Response) -> str:
    request = response.request
    return f"{request.method} {request.url} gave {response.status_code} {response.reason_phrase}".rstrip()


def failure(code: str, response: httpx.Response, body: bytes, note: str = "") -> StepError:
    text = body[:START_BYTES].decode(charset(response), "replace").strip()
    if len(text) > _SHOWN_CHARACTERS:
        # Cut between words, since half of a secret would not be masked.
        text = re.sub(r'[^\s"<>]*\Z', "…", text[:_SHOWN_CHARACTERS], count=1)
    message = f"{summary(response)}{note}{': ' if text else '.'}{text}"
    return StepError(code, message, retry_after=_retry_after(response.headers.get("retry-after", "")))


def _retry_after(value: str) -> float | None:
    if re.fullmatch(r"\d{1,9}(\.\d+)?", value):
        return float(value)
    try:
        date = parsedate_tz(value)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None
