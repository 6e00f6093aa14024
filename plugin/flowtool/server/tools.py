"""What each tool does: its arguments, turned into calls of the service."""

import asyncio
from dataclasses import dataclass
from functools import cache
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp_types import CallToolRequestParams, InputRequiredResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from flowtool.errors import FlowError
from flowtool.language.inputs import Input, Inputs
from flowtool.language.schemas import Schema
from flowtool.server.definitions import FIXED_TOOLS
from flowtool.server.dialogs import Dialogs
from flowtool.server.progress import with_progress
from flowtool.service.authoring import composing
from flowtool.service.replies import Reply
from flowtool.service.runs.answers import MODEL
from flowtool.service.runs.progress import Follower
from flowtool.service.runs.starting import Options
from flowtool.service.service import Service
from flowtool.values import Json

_ENFORCED: dict[str, Json] = {
    "offset": {"type": "integer", "minimum": 0, "maximum": 2**40},
    "wait": {"type": "number", "minimum": 0},
    "answer": {},
}
"""Where it differs from what hosts are shown."""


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
        if "answer" in arguments:
            given["answer"] = arguments["answer"]
        reply: Reply | InputRequiredResult = await getattr(self, f"_{name}")(request, **given)
        return reply

    async def _call_workflow(self, request: Request, name: str, arguments: dict[str, Json]) -> Reply:
        workflow = await self._service.exposed(name)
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
            found, mandate = await self._service.exposed(workflow), None
        elif draft is not None and workflow is None:
            found, mandate = await composing.draft(self._service, draft)
        else:
            raise FlowError("bad_arguments", "give either `workflow`, a saved one's name, or `draft`")
        runs = await self._service.runs.start(found, batch or [inputs or {}], Options(mandate, **options))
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
            return await self._service.runs.newest(workflow, status, offset)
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
        return await with_progress(request.context.session, Follower(self._service.runs.runner, run), waiting)


def _is_meant(context: ServerRequestContext[Any, Any]) -> bool:
    """Whether the client asked for this cancel.

    Over HTTP, a session that ends may just be a lost one. A stateless client has only one way to cancel, by closing
    its connection, and the protocol requires that to count.
    """
    if context.request is None or context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        return True
    # The SDK's handler context has no public way to this event.
    return context.session._request_outbound.cancel_requested.is_set()


@cache
def _parameters(name: str) -> Inputs:
    schema = FIXED_TOOLS[name].input_schema
    required = schema.get("required", ())
    schemas = {key: Schema(_ENFORCED.get(key, each)) for key, each in schema["properties"].items()}
    return Inputs({key: Input(each, key in required) for key, each in schemas.items()})
