"""The `paginate` key, and the loop that joins pages into one list."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

from pydantic import Field

from flowtool.step import Expression, Json, Keys, Output, StepError, as_text, clip, listing

Cursor: TypeAlias = str | dict[str, Json]
"""Where a page is: a URL, or the query values or tool arguments that select it."""

LATE_KEYS: Mapping[tuple[str | int, ...], tuple[str, ...]] = {
    ("paginate", "items"): ("page",),
    ("paginate", "next"): ("page",),
}


class Paginate(Keys):
    """Fetches every page, and joins their items into one list."""

    items: Expression | None = None
    """The list of items in `page`. Default: the page itself."""

    next: Expression | None = None
    """From `page`, the next one: a URL, a map of query values or tool arguments, or null at the end."""

    max_pages: int = Field(default=100, ge=1)
    """The step fails if there are more pages than this."""


@dataclass(frozen=True)
class Page:
    data: Json
    link: str | None = None
    """The next page as the source itself names it, for when there is no `next` expression."""


Fetch: TypeAlias = Callable[[Cursor | None], Awaitable[Page]]
"""Gets the page at a cursor; None is the first page."""


async def collect_pages(paginate: Paginate, fetch: Fetch, output: Output) -> None:
    """Stream the items of all pages into `output` as one JSON list, holding one page at a time."""
    opened = False
    comma = b""
    try:
        async for items in _pages(paginate, fetch):
            # Nothing is written before the first page, so that `fetch` can leave its failure there.
            if not opened:
                output.format, opened = "json", True
                output.write(b"[")
            if items:
                output.write(comma + as_text(items)[1:-1].encode())
                comma = b","
    finally:
        if opened:
            output.write(b"]")


async def _pages(paginate: Paginate, fetch: Fetch) -> AsyncIterator[list[Json]]:
    cursor: Cursor | None = None
    seen: set[str] = set()
    for number in count(1):
        page = await fetch(cursor)
        yield _items(await paginate.items(page=page.data) if paginate.items else page.data, number)
        cursor = _cursor(await paginate.next(page=page.data) if paginate.next else page.link)
        if cursor is None:
            return
        if (spelling := as_text(cursor)) in seen:
            raise StepError(
                "too_many_pages",
                f"Page {number} leads back to {clip(spelling, 200)}, which was already fetched. "
                "paginate.next must give null on the last page.",
            )
        if number == paginate.max_pages:
            raise StepError(
                "too_many_pages",
                f"There are more than {number} pages. Raise paginate.max_pages, or ask for fewer items.",
            )
        seen.add(spelling)


def _items(value: Json, number: int) -> list[Json]:
    if value is None or isinstance(value, list):
        return value or []
    found = f"a map with the keys {listing(value)}" if isinstance(value, dict) else clip(as_text(value), 200)
    raise StepError(
        "bad_page",
        f"The items of page {number} must be a list, but are {found}. "
        "Set paginate.items to the list, as in page.results.",
    )


def _cursor(value: Json) -> Cursor | None:
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, dict):
        return None if all(part in (None, "") for part in value.values()) else value
    raise StepError(
        "bad_page",
        f'paginate.next gave {clip(as_text(value), 200)}. It must give a URL, a map such as {{"page": 2}}, or null.',
    )
