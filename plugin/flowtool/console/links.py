"""The addresses of pages, and of the pages before and after them."""

from typing import NamedTuple
from urllib.parse import quote, urlencode

from starlette.requests import Request

from flowtool.errors import FlowError
from flowtool.service.replies import Reply
from flowtool.values import clip

WHOLE_RUN = "-"
"""Stands in an address where a step's path would."""

_LARGEST_NUMBER = 10**12


class Pager(NamedTuple):
    """One page of many, and the links to its neighbours."""

    first: int
    last: int
    total: int
    previous: str | None
    next: str | None
    end: str | None


def pager(request: Request, name: str, size: int, total: int) -> Pager:
    """`name` is the query parameter that holds the offset."""
    final = max(0, total - 1) // size * size
    offset = min(number(request, name), final)
    return Pager(
        offset,
        min(offset + size, total),
        total,
        here(request, **{name: max(0, offset - size)}) if offset else None,
        here(request, **{name: offset + size}) if offset + size < total else None,
        here(request, **{name: final}) if offset + size < final else None,
    )


def later(request: Request, page: Reply) -> str | None:
    """For a page that the service has cut."""
    return here(request, offset=page["next_offset"]) if "next_offset" in page else None


def number(request: Request, name: str) -> int:
    text = request.query_params.get(name) or "0"
    if not (text.isascii() and text.isdecimal() and len(text) < 20):
        raise FlowError("bad_arguments", f"`{name}` must be a whole number, not `{clip(text, 40)}`")
    return min(int(text), _LARGEST_NUMBER)


def link(*parts: str, **query: object) -> str:
    """Empty values are left out."""
    given = urlencode({name: value for name, value in query.items() if value})
    return "/" + "/".join(quote(part, safe="") for part in parts) + (f"?{given}" if given else "")


def here(request: Request, **changes: object) -> str:
    return link(*request.scope["path"].split("/")[1:], **{**request.query_params, **changes})
