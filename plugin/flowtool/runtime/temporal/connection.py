"""What a client asks of Temporal. Each call ends within seconds, or raises a `FlowError`."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, TLSConfig, WorkflowExecution, WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError

from flowtool.errors import FlowError
from flowtool.language.settings.engine import Temporal
from flowtool.runtime.environment import Environment
from flowtool.runtime.temporal.workflow import LETTER, NAME, NEWS, Start, queue_of
from flowtool.runtime.variables import fill_text
from flowtool.values import clip

_SECONDS = 5
_POLL_SECONDS = 75
"""A worker asks for work at least once a minute."""


@cache
def _runtime() -> Runtime:
    """Temporal's core would log to stdout, which may be carrying MCP."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"))
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(TelemetryFilter("ERROR", "ERROR"), forwarding)))


class Connection:
    def __init__(self, settings: Temporal, environment: Environment) -> None:
        self.settings = settings
        self._environment = environment
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        try:
            async with asyncio.timeout(_SECONDS):
                async with self._connecting:
                    self._client = self._client or await self._connect()
                yield self._client
        except (RPCError, RuntimeError, ValueError, TimeoutError) as error:
            innermost = re.findall(r'message: "([^"]+)"', str(error))[-1:] or [str(error)]
            reason = clip(self._environment.secrets.redact(innermost[0]), 400) or f"no answer within {_SECONDS} s"
            problem = f"Temporal at {self.settings.address} can't be used: {reason}"
            raise FlowError("temporal_unreachable", problem) from None

    async def wake(self, run_id: str, letter: str | None = None) -> None:
        """See that the run has a workflow, and hand it the letter's name."""
        async with self.client() as client:
            await client.start_workflow(
                NAME,
                Start(run_id),
                id=f"{self.settings.task_queue}/{run_id}",
                task_queue=self.settings.task_queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                start_signal=letter and LETTER,
                start_signal_args=[letter] if letter else [],
                rpc_timeout=timedelta(seconds=_SECONDS),
            )

    async def has_worker(self, label: str) -> bool:
        request = DescribeTaskQueueRequest(
            namespace=self.settings.namespace,
            task_queue=TaskQueue(name=queue_of(self.settings.task_queue, label)),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY if label else TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        async with self.client() as client:
            described = await client.workflow_service.describe_task_queue(request, timeout=timedelta(seconds=_SECONDS))
        return any(time.time() - each.last_access_time.seconds < _POLL_SECONDS for each in described.pollers)

    async def runs_since(self, moment: float) -> tuple[dict[str, int], set[str]]:
        """Of those that go on or have ended since, oldest first, the last page with news; and those that go on."""
        since = datetime.fromtimestamp(moment, UTC).isoformat()
        query = f"TaskQueue = '{self.settings.task_queue}' AND WorkflowType = '{NAME}'"
        query += f" AND (ExecutionStatus = 'Running' OR CloseTime > '{since}')"
        found: list[Sequence[WorkflowExecution]] = []
        token = None
        while token or not found:
            async with self.client() as client:
                pages = client.list_workflows(query, next_page_token=token, rpc_timeout=timedelta(seconds=_SECONDS))
                await pages.fetch_next_page()
            found.append(pages.current_page or [])
            token = pages.next_page_token
        news: dict[str, int] = {}
        running = set()
        for each in sorted((each for page in found for each in page), key=lambda each: each.start_time):
            run_id = each.id.rpartition("/")[2]
            news[run_id] = max(news.get(run_id, 1), await each.memo_value(NEWS, 1))
            if each.status == WorkflowExecutionStatus.RUNNING:
                running.add(run_id)
        return news, running

    async def _connect(self) -> Client:
        settings, secrets = self.settings, self._environment.secrets
        api_key = settings.api_key and fill_text(settings.api_key, secrets.variables(), "engine.temporal.api_key")
        secrets.hide(api_key or "")
        tls: TLSConfig | bool = bool(api_key) if settings.tls is None else bool(settings.tls)
        if settings.tls and settings.tls is not True:
            ca, cert, key = map(self._pem, (settings.tls.ca, settings.tls.cert, settings.tls.key))
            tls = TLSConfig(
                server_root_ca_cert=ca, domain=settings.tls.server_name, client_cert=cert, client_private_key=key
            )
        return await Client.connect(
            settings.address, namespace=settings.namespace, api_key=api_key, tls=tls, runtime=_runtime()
        )

    def _pem(self, name: str | None) -> bytes | None:
        try:
            return None if name is None else (self._environment.places.user / Path(name).expanduser()).read_bytes()
        except OSError as error:
            raise FlowError("file_error", f"{name}, of engine.temporal.tls, can't be read: {error.strerror}") from None
