"""What each tool does: its arguments, turned into calls of the service."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from functools import cache
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp_types import CallToolRequestParams, InputRequiredResult

from flowtool.errors import FlowError
from flowtool.language.inputs import Input, Inputs
from flowtool.language.schemas import Schema
from flowtool.language.source import tool_name
from flowtool.server.definitions import FIXED_TOOLS
from flowtool.server.dialogs import Dialogs
from flowtool.service import composing
from flowtool.service.answers import MODEL
from flowtool.service.listing import exposed_workflow
from flowtool.service.progress import Follower, News
from flowtool.service.replies import Reply
from flowtool.service.service import Service
from flowtool.service.starting import Options
from flowtool.values import Json, clip

_PROGRESS_SECONDS = 0.1
_HEARTBEAT_LOOKS = 50


@dataclass(frozen=True)
class Request:
    context: ServerRequestContext[Any, Any]
    params: CallToolRequestParams


class Tools:
    def __init__(self, service: Service, leaving: asyncio.Event) -> None:
        self._service = service
        self._leaving = leaving
        self._dialogs = Dialogs(service)

    async def call(
        self, context: ServerRequestContext[Any, Any], params: CallToolRequestParams
    ) -> Reply | InputRequiredResult:
        request, name, arguments = Request(context, params), params.name, params.arguments or {}
        if name not in FIXED_TOOLS:
            return await self._call_workflow(request, name, arguments)
        given = {key: value for key, value in _parameters(name).bind(arguments).items() if value is not None}
        if "offset" in given:
            given["offset"] = min(given["offset"], 2**40)
        if "answer" in arguments:
            given["answer"] = arguments["answer"]
        reply: Reply | InputRequiredResult = await getattr(self, f"_{name}")(request, **given)
        return reply

    async def _call_workflow(self, request: Request, name: str, arguments: dict[str, Json]) -> Reply:
        workflow = await exposed_workflow(self._service, name)
        [run] = await self._service.runs.start(workflow, [arguments], Options())
        try:
            return await self._wait(request, run)
        except asyncio.CancelledError:
            if not self._leaving.is_set() and _is_meant(request.context):  # a client that leaves cancels nothing
                await self._service.runs.cancel(run, unless_waiting=True)
            raise

    async def _workflow_catalog(
        self, request: Request, query: str | None = None, name: str | None = None, offset: int = 0
    ) -> Reply:
        from flowtool.service.catalog import catalog

        return await catalog(self._service, query, name, offset)

    async def _workflow_compose(self, request: Request, **arguments: Json) -> Reply:
        return await composing.compose(self._service, **arguments)

    async def _workflow_start(
        self,
        request: Request,
        workflow: str | None = None,
        draft: str | None = None,
        inputs: Json = None,
        batch: Json = None,
        wait: float | None = None,
        **options: Json,
    ) -> Reply:
        if batch is not None and (inputs is not None or not batch):
            raise FlowError("bad_arguments", "give either `inputs`, or a `batch` of at least one")
        if workflow is not None and draft is None:
            found, composed = await exposed_workflow(self._service, workflow), None
        elif draft is not None and workflow is None:
            found, composed = await composing.draft(self._service, draft)
        else:
            raise FlowError("bad_arguments", "give either `workflow`, a saved one's name, or `draft`")
        runs = await self._service.runs.start(found, batch or [inputs or {}], Options(composed, **options))
        if batch:
            return await self._service.runs.wait_for_all(runs, self._seconds(wait))
        return await self._wait(request, runs[0], wait)

    async def _workflow_status(
        self,
        request: Request,
        run: str | None = None,
        wait: float = 0,
        steps: bool = False,
        workflow: str | None = None,
        status: str | None = None,
        offset: int = 0,
    ) -> Reply:
        if run is None:
            return await self._service.runs.newest(workflow and tool_name(workflow), status, offset)
        reply = await self._wait(request, run, wait)
        return await self._service.runs.with_receipts(reply, offset) if steps else reply

    async def _workflow_answer(
        self, request: Request, run: str, id: str | None = None, **given: Json
    ) -> Reply | InputRequiredResult:
        answers = self._service.runs.answers
        wait = await answers.look_up(run, id)
        if wait and (wait.asked.person or ("answer" not in given and not wait.asked.name)):
            outcome = await self._dialogs.ask(request.context, request.params, run, wait)
            if isinstance(outcome, InputRequiredResult):
                return outcome
            if outcome is not None:
                return await self._wait(request, run, 0) | {"next": outcome}
        else:
            await answers.give(run, id, given.get("answer"), MODEL)
        return await self._wait(request, run)

    async def _workflow_read(self, request: Request, run: str, expr: str = "result", offset: int = 0) -> Reply:
        return await self._service.runs.reader.page(run, expr, offset)

    async def _workflow_control(self, request: Request, run: str, action: str) -> Reply:
        if action == "cancel":
            await self._service.runs.cancel(run)
        else:
            await self._service.runs.retry(run)
        return await self._wait(request, run)

    async def _workflow_schedule(self, request: Request, action: str, **given: Json) -> Reply:
        from flowtool.service import schedules

        return await schedules.act(self._service, action, by_person=False, **given)

    def _seconds(self, wait: float | None) -> float:
        """Never long enough for a host to give up on the call."""
        most = self._service.environment.config.limits.call_seconds
        return most if wait is None else min(wait, most)

    async def _wait(self, request: Request, run: str, wait: float | None = None) -> Reply:
        waiting = self._service.runs.wait(run, self._seconds(wait))
        if (request.context.meta or {}).get("progress_token") is None:
            return await waiting
        return await self._with_progress(request, run, waiting)

    async def _with_progress(self, request: Request, run: str, waiting: Awaitable[Reply]) -> Reply:
        follower = Follower(self._service.runs.runner, run)
        reply = asyncio.ensure_future(waiting)
        said, count, looks = "", 0, 0
        try:
            while True:
                await asyncio.wait([reply], timeout=_PROGRESS_SECONDS)
                if reply.done() and reply.exception():
                    return reply.result()
                message, looks = _progress_line(await follower.look()) or said, looks + 1
                if message != said or looks % _HEARTBEAT_LOOKS == 0:
                    said, count = message, count + 1
                    await request.context.session.report_progress(count, None, message)
                if reply.done():
                    return reply.result()
        finally:
            reply.cancel()


def _is_meant(context: ServerRequestContext[Any, Any]) -> bool:
    """Whether the client asked for this cancel. Over HTTP, a closed stream or session may just be a lost one."""
    # The SDK's handler context has no public way to this event.
    return context.request is None or context.session._request_outbound.cancel_requested.is_set()


@cache
def _parameters(name: str) -> Inputs:
    schema = FIXED_TOOLS[name].input_schema
    required = schema.get("required", ())
    properties = schema["properties"] | ({"answer": {}} if name == "workflow_answer" else {})  # any JSON
    return Inputs({key: Input(Schema(each), key in required) for key, each in properties.items()})


def _progress_line(news: News) -> str:
    parts = [f"{each.get('title', each['id'])} {each['status']}" for each in news.ended[-5:]]
    for each in news.going[-5:]:
        items = f" ({each.get('items_ended', 0)}/{each['items']})" if "items" in each else ""
        parts.append(f"{each.get('title', each['id'])} {each['status']}{items}")
    return clip(", ".join(parts), 300)
