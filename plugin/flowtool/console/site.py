"""What every handler works with: the service, a request's body, and a page or reply to give back."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeAlias, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from flowtool.console.fields import Fields
from flowtool.console.gate import Keys
from flowtool.console.rendering import Wording, load_templates
from flowtool.errors import FlowError
from flowtool.service.authoring.editing import Editor
from flowtool.service.browsing.inbox import Inbox
from flowtool.service.browsing.stories import Stories
from flowtool.service.browsing.story import Given
from flowtool.service.service import Service
from flowtool.values import Json, decode, encode

T = TypeVar("T")

Handler: TypeAlias = Callable[["Site", Request], Awaitable[Response]]
Routes: TypeAlias = dict[str, Handler]
"""By method and path, as in `GET /runs`."""

_SMALL_BODY_BYTES = 4096


class Site:
    def __init__(self, service: Service, keys: Keys, wording: Wording) -> None:
        self.service = service
        self.keys = keys
        self.runs = service.runs
        self.inbox = Inbox(service)
        self.stories = Stories(service)
        self.editor = Editor(service)
        self.leaving = asyncio.Event()
        self._templates = load_templates(service.environment.secrets.redact, wording)

    def refresh(self) -> None:
        """So that a secret is masked from the moment it is set. The pages that need a broken file say so."""
        for source in (self.service.environment, self.service.environment.secrets):
            with suppress(FlowError):
                source.refresh()

    def fields(self, schema: Json, earlier: Given | None = None) -> Fields:
        return Fields(schema, self.service.environment.secrets.redact, earlier)

    def page(self, template: str, status_code: int = 200, /, **values: object) -> Response:
        values["project"] = self.service.places.project.name
        with suppress(FlowError):  # the page may be the one that says what is wrong with the journal
            values["open_waits"] = self.inbox.count()
        return HTMLResponse(self._templates.get_template(template).render(values), status_code)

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


def reply(status_code: int = 200, /, **values: Json) -> Response:
    """To a form. `go` names the page to show next, and `said` is a line for the person."""
    return Response(encode(values), status_code, media_type="application/json")
