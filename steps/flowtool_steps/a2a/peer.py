"""The remote agent, through the SDK's client."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from a2a.client import A2AClientError, ClientConfig, ClientFactory
from a2a.types import (
    AgentCard,
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Message,
    SendMessageRequest,
    Task,
)
from a2a.utils import telemetry
from a2a.utils.errors import A2AError, InternalError
from google.protobuf.json_format import ParseError

from flowtool.step import StepError
from flowtool_steps.a2a.card import BINDINGS
from flowtool_steps.a2a.line import Line, Reply, Unavailable
from flowtool_steps.a2a.numbers import from_wire, to_wire
from flowtool_steps.http.request import Body, Request
from flowtool_steps.http.response import failure

_PAGES_SEARCHED = 5

# The SDK's own spans would hold the text of errors, with no secret masked.
telemetry.otel_enabled = False


class Peer:
    def __init__(self, line: Line, card: AgentCard) -> None:
        self.name = card.name
        self._relay = _Relay(line)
        config = ClientConfig(
            streaming=False,
            polling=True,
            # It holds no connection of its own, so there is nothing to close.
            httpx_client=httpx.AsyncClient(transport=self._relay, timeout=None),
            supported_protocol_bindings=BINDINGS,
        )
        self._client = ClientFactory(config).create(card)

    async def send(self, message: Message) -> Task | Message:
        with self._errors("take the message"):
            [reply] = [each async for each in self._client.send_message(SendMessageRequest(message=message))]
            return _whole(reply.task) if reply.HasField("task") else reply.message

    async def get(self, task_id: str) -> Task:
        with self._errors(f"show task {task_id}"):
            return _whole(await self._client.get_task(GetTaskRequest(id=task_id)))

    async def cancel(self, task_id: str) -> None:
        with self._errors(f"cancel task {task_id}"):
            await self._client.cancel_task(CancelTaskRequest(id=task_id))

    async def find(self, message_id: str) -> str | None:
        """The id of the recent task that a message began, if the agent lists its tasks. None does in 0.3."""
        request = ListTasksRequest(page_size=100)
        for _ in range(_PAGES_SEARCHED):
            try:
                with self._errors("list its tasks"):
                    page = await self._client.list_tasks(request)
            except (NotImplementedError, StepError):
                return None
            if found := next((task for task in page.tasks if has_received(task, message_id)), None):
                return found.id
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        return None

    @contextmanager
    def _errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except (A2AClientError, ParseError, ValueError, TypeError, AttributeError, KeyError, RecursionError):
            # Their own text may quote part of a value, and half of a secret would not be masked.
            if self._relay.last is None:
                raise StepError("bad_request", f"The request to {self.name} can't be put in A2A's form.") from None
            raise failure("agent_error", *self._relay.last, f", but {self.name} did not {action}") from None
        except A2AError as error:
            kind = Unavailable if isinstance(error, InternalError) else StepError
            raise kind("agent_error", f"{self.name} did not {action}: {error.message}") from None


def has_received(task: Task, message_id: str) -> bool:
    return any(each.message_id == message_id for each in task.history)


def _whole(task: Task) -> Task:
    """The SDK reads any JSON object as a task."""
    if not task.id:
        raise ValueError("a task has an id")
    return task


class _Relay(httpx.AsyncBaseTransport):
    """Hands the SDK's requests to the line."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self.last: Reply | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self.last = None
        body = Body(to_wire(request.content), "application/json") if request.content else None
        headers = {name: value for name, value in request.headers.items() if name.startswith(("a2a-", "x-a2a-"))}
        reply = await self._line.send(
            Request(request.method, request.url, body), {"accept": "application/json"} | headers
        )
        self.last = self._line.require_ok(reply)
        return httpx.Response(200, content=from_wire(reply.body))
