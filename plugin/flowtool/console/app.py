"""The console's routes, behind its gate."""

from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from flowtool.console import again, downloads, editor, events, inbox, runs, schedules, workflows
from flowtool.console.gate import SIGN_IN, Gate
from flowtool.console.site import Handler, Routes, Site, reply
from flowtool.errors import FlowError

_STATUSES = {
    **dict.fromkeys(("unknown_run", "unknown_workflow", "unknown_wait", "unknown_step", "unknown_version"), 404),
    **dict.fromkeys(("unknown_schedule", "not_found"), 404),
    **dict.fromkeys(("conflict", "too_late", "cannot_retry", "cannot_reuse", "schedule_ended"), 409),
    **dict.fromkeys(("internal_error", "storage", "disk_full", "damaged_journal"), 500),
    **dict.fromkeys(("temporal_unreachable", "store_unreachable"), 503),
    "unauthorized": 401,
    "too_large": 413,
}


class _SignIn(msgspec.Struct):
    token: str


def make_app(site: Site, host: str) -> ASGIApp:
    handlers: Routes = {"POST /sign-in": _sign_in}
    for module in (inbox, runs, again, downloads, workflows, editor, schedules, events):
        handlers |= module.ROUTES
    routes = [
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        *(_route(site, request_line, handler) for request_line, handler in handlers.items()),
        _route(site, "GET /{rest:path}", _nothing_here),
    ]
    return Gate(Starlette(routes=routes), site.keys, host, site.locked_page)


def _route(site: Site, request_line: str, handler: Handler) -> Route:
    method, path = request_line.split()

    async def endpoint(request: Request) -> Response:
        try:
            site.refresh()
            return await handler(site, request)
        except Exception as error:
            refusal = site.service.refusal(error)
        problem = refusal.get("error") or refusal["issues"][0]
        status = _STATUSES.get(problem["code"], 400)
        if method == "GET" and not path.startswith("/download/"):
            return site.page("problem.html", status, refusal=refusal, missing=status == 404)
        return reply(status, **refusal)

    return Route(path, endpoint, methods=[method])


async def _sign_in(site: Site, request: Request) -> Response:
    token = (await site.body(request, _SignIn, small=True)).token.strip()
    if not site.keys.admit(token) and site.keys.redeem(token) != SIGN_IN:
        problem = "that is not the token of this console. It changes each time the console starts"
        raise FlowError("unauthorized", problem)
    return reply(key=site.keys.for_browsers)


async def _nothing_here(site: Site, request: Request) -> Response:
    raise FlowError("not_found", "there is no such page")
