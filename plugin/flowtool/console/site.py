"""What every page is made with: the service, the templates, and the reading of requests."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar
from urllib.parse import quote, urlencode

import jinja2
import msgspec
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from flowtool.console.gate import Keys
from flowtool.errors import FlowError
from flowtool.service.editing import Editor
from flowtool.service.inbox import Inbox
from flowtool.service.replies import moment
from flowtool.service.service import Service
from flowtool.service.story import Stories
from flowtool.values import Json, clip, decode, encode, readable

T = TypeVar("T")

Handler: TypeAlias = Callable[["Site", Request], Awaitable[Response]]
Routes: TypeAlias = dict[str, Handler]
"""By method and path, as in `GET /runs`."""

_LARGEST_NUMBER = 10**12
_SMALL_BODY_BYTES = 4096


class Site:
    def __init__(self, service: Service, keys: Keys, wording: Mapping[str, Callable[[Any], str]]) -> None:
        """`wording` holds the terminal's own `duration`, `size` and `plain`, so that both faces read alike."""
        self.service = service
        self.keys = keys
        self.runs = service.runs
        self.inbox = Inbox(service)
        self.stories = Stories(self.runs.runner)
        self.editor = Editor(service)
        self.leaving = asyncio.Event()
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
            autoescape=True,
            finalize=self._masked,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters.update(wording, moment=moment, readable=readable, clip=clip, json=_json, count=_count)
        self._templates.globals.update(link=link)

    def warm_up(self) -> None:
        for name in self._templates.list_templates():
            self._templates.get_template(name)

    def page(self, template: str, status_code: int = 200, /, **values: object) -> Response:
        shared = {"project": self.service.places.project.name, "open_waits": self.inbox.count()}
        return HTMLResponse(self._templates.get_template(template).render(shared | values), status_code)

    def locked_page(self) -> Response:
        """The same for every path, and with nothing of the project's."""
        return HTMLResponse(self._templates.get_template("locked.html").render(), 401)

    async def body(self, request: Request, shape: type[T], *, small: bool = False) -> T:
        if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
            raise FlowError("bad_arguments", "the body must be sent as application/json")
        most = _SMALL_BODY_BYTES if small else 4 * self.service.environment.config.limits.file_bytes
        content = bytearray()
        async for chunk in request.stream():
            content += chunk
            if len(content) > most:
                setting = "" if small else " (four times limits.file_bytes)"
                raise FlowError("too_large", f"the request is larger than {most:,} bytes{setting}")
        try:
            return decode(content, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise FlowError("bad_arguments", f"the body can't be read: {error}") from None

    def _masked(self, value: object) -> object:
        """Every value that a template writes passes through here."""
        is_text = isinstance(value, str) and not isinstance(value, Markup)
        return self.service.environment.secrets.redact(str(value)) if is_text else value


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


def reply(status_code: int = 200, /, **values: Json) -> Response:
    """To a form. `go` names the page to show next, and `said` is a line for the person."""
    return Response(encode(values), status_code, media_type="application/json")


def _json(value: Json) -> str:
    return encode(value).decode()


def _count(amount: int, noun: str = "") -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}" if noun else f"{amount:,}"
