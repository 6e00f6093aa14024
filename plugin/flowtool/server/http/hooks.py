"""The routes for programs that don't speak MCP: start a workflow, look at its run, send it a signal."""

import re
from collections.abc import Awaitable, Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from flowtool.errors import FlowError
from flowtool.language.text.issues import choices
from flowtool.runtime import tracing
from flowtool.service.replies import Reply, refusal
from flowtool.service.runs.answers import Answerer
from flowtool.service.runs.notifying import unattended
from flowtool.service.runs.starting import Options
from flowtool.service.service import Service
from flowtool.values import Json, clip, decode, encode

HEALTH = "/health"
BODY_BYTES = 4 * 2**20

_SENDER = Answerer("a program, over HTTP", False)
_KEY_LENGTH = 255
_STATUSES = {
    401: ("unauthorized",),
    403: ("foreign_origin", "person_required"),
    404: ("unknown_workflow", "not_exposed", "unknown_run", "unknown_wait", "unknown_route"),
    405: ("bad_method",),
    409: ("key_reused", "too_late", "not_a_signal"),
    413: ("too_large",),
    421: ("foreign_host",),
    400: ("bad_arguments", "bad_answer"),
}


class Hooks:
    def __init__(self, service: Service) -> None:
        self._service = service

    def routes(self) -> list[Route]:
        return [
            Route(HEALTH, _health),
            self._route("POST", "/hooks/{name}", self._start, "input"),
            self._route("GET", "/runs/{run}", self._look),
            self._route("POST", "/runs/{run}/signals/{name:path}", self._signal),
        ]

    def _route(self, method: str, path: str, act: Callable[[Request], Awaitable[str]], *options: str) -> Route:
        """`act` gives a run, and the response is that run as it stands after `wait` seconds."""

        async def respond(request: Request) -> Response:
            try:
                seconds = min(_wait(request, ("wait", *options)), self._service.environment.config.limits.call_seconds)
                run = await act(request)
                reply = await self._service.runs.wait(run, seconds)
            except Exception as error:
                return _refused(self._service.refusal(error))
            reply.pop("next", None)  # it names tools, which this caller does not have
            is_accepted = method == "POST" and reply["status"] in ("running", "waiting")
            return _response(reply, 202 if is_accepted else 200, {"location": f"/runs/{run}"})

        return Route(path, respond, methods=[method])

    async def _start(self, request: Request) -> str:
        key, whole = request.headers.get("idempotency-key"), request.query_params.get("input")
        if key is not None and not 0 < len(key) <= _KEY_LENGTH:
            raise FlowError("bad_arguments", f"Idempotency-Key must have 1 to {_KEY_LENGTH} characters")
        body = await _body(request)
        inputs = {whole: body} if whole is not None else {} if body is None else body
        if not isinstance(inputs, dict):
            problem = "the body must be a JSON object of inputs. To give all of it as one input, add ?input=NAME"
            raise FlowError("bad_arguments", problem)
        workflow = await self._service.exposed(request.path_params["name"])
        # A sender gives one event's id to every hook that it calls.
        options = Options(idempotency_key=key and f"hook {workflow.name} {key}", on_store=unattended(self._service))
        with tracing.joined(request.headers):
            [run] = await self._service.runs.start(workflow, [inputs], options)
        return run

    async def _look(self, request: Request) -> str:
        return str(request.path_params["run"])

    async def _signal(self, request: Request) -> str:
        run, name, event = str(request.path_params["run"]), request.path_params["name"], await _body(request)
        answers = self._service.runs.answers
        wait = await answers.look_up(run, name)
        if wait and not wait.asked.name and not wait.asked.person:  # a person's is refused below, with where to go
            raise FlowError("not_a_signal", f"`{name}` is a {wait.asked.kind}: answer it with `flowtool answer`")
        await answers.give(run, name, event, _SENDER)
        return run


def error_response(error: FlowError) -> Response:
    return _refused(refusal(error))


async def no_route(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405 and error.headers:
        response = error_response(FlowError("bad_method", f"this route takes {error.headers['Allow']}"))
        response.headers.update(error.headers)
        return response
    routes = f"/mcp, POST /hooks/NAME, GET /runs/RUN, POST /runs/RUN/signals/NAME and GET {HEALTH}"
    return error_response(FlowError("unknown_route", f"the routes are {routes}"))


async def _health(request: Request) -> Response:
    return _response({"status": "ok"}, 200, {})


def _refused(reply: Reply) -> Response:
    """What the sender can't put right, such as a broken file, is a 500, so that it tries again later."""
    code = reply.get("error", {}).get("code")
    status = next((status for status, codes in _STATUSES.items() if code in codes), 500)
    return _response(reply, status, {"www-authenticate": "Bearer"} if status == 401 else {})


def _response(reply: Reply, status: int, headers: dict[str, str]) -> Response:
    return Response(encode(reply), status, {"cache-control": "no-store", **headers}, "application/json")


def _wait(request: Request, known: tuple[str, ...]) -> float:
    for name in request.query_params:
        if name not in known:
            raise FlowError("bad_arguments", f"`{clip(name, 80)}` is not a query option here. {choices(name, known)}")
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", seconds := request.query_params.get("wait", "0")):
        raise FlowError("bad_arguments", "`wait` must be a number of seconds")
    return float(seconds)


async def _body(request: Request) -> Json:
    """None if it is empty."""
    too_large = FlowError("too_large", f"a request's body may have {BODY_BYTES // 2**20} MiB at most")
    if int(request.headers.get("content-length", 0)) > BODY_BYTES:
        raise too_large
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > BODY_BYTES:
            raise too_large
    try:
        return decode(content) if content.strip() else None
    except (ValueError, RecursionError) as error:
        raise FlowError("bad_arguments", f"the body is not JSON: {error}") from None
