"""Starting, watching, answering and steering runs."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.language.text.source import tool_name
from flowtool.runtime.environment import Environment
from flowtool.runtime.execution.summary import can_retry
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.records import Letter
from flowtool.service.replies import Reply
from flowtool.service.runs import reports
from flowtool.service.runs.answers import Answers
from flowtool.service.runs.reading import Reader
from flowtool.service.runs.starting import Options, start_runs
from flowtool.values import Json, decode, listing

_RUNS_PER_PAGE = 50


class RunService:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.runner = _runner(environment)
        self.store = self.runner.store
        self.answers = Answers(self.runner)
        self.reader = Reader(self.runner)

    async def start(self, workflow: Workflow, batch: Sequence[Mapping[str, Json]], options: Options) -> list[str]:
        """One run for each set of inputs: all of them, or on any mistake none."""
        if self.environment.config.engine != self.runner.engine:
            raise FlowError("engine_changed", "the config's `engine` has changed since this process began: restart it")
        return await start_runs(self.runner, workflow, batch, options)

    async def wait(self, run_id: str, seconds: float | None, *, takes_part: bool = True) -> Reply:
        """The run, once it is no longer running or the time is up."""
        return reports.run_reply(self.runner, await self.runner.watch(run_id, seconds, takes_part=takes_part))

    async def wait_for_all(self, run_ids: Sequence[str], seconds: float) -> Reply:
        return reports.batch_reply(await asyncio.gather(*(self.wait(run_id, seconds) for run_id in run_ids)))

    def hindrance(self, run_id: str) -> str | None:
        return self.runner.hindrance(self.store.runs.get(run_id))

    async def with_receipts(self, reply: Reply, offset: int = 0) -> Reply:
        return reports.add_receipts(reply, await self.reader.replay(reply["run"]), offset)

    async def newest(self, workflow: str | None, status: str | None, offset: int = 0) -> Reply:
        await self.runner.fetch_all()
        rows = self.store.runs.newest(workflow and tool_name(workflow), status, offset, _RUNS_PER_PAGE + 1)
        reply: Reply = {"runs": list(map(reports.run_line, rows[:_RUNS_PER_PAGE]))}
        return reply | {"next_offset": offset + _RUNS_PER_PAGE} if rows[_RUNS_PER_PAGE:] else reply

    async def cancel(self, run_id: str, *, unless_waiting: bool = False) -> None:
        """A run that has ended stays as it is."""

        def decide() -> Letter | None:
            run = self.store.runs.get(run_id)
            return None if run.ended is not None or (unless_waiting and run.status == "waiting") else Letter("cancel")

        await self.runner.deliver(run_id, decide)

    async def retry(self, run_id: str) -> None:
        def decide() -> Letter:
            run = self.store.runs.get(run_id)
            if can_retry(run.status, run.ending):
                return Letter("retry")
            if run.status not in ("failed", "cancelled"):
                problem = f"only a failed or cancelled run can be retried; this one is {run.status}"
                raise FlowError("cannot_retry", problem)
            raise FlowError(
                "cannot_retry",
                f"an error handler or `finally` has run ({listing(decode(run.ending or b'')['cleanup'])}), and may have"
                " undone earlier steps. Start a new run; with `reuse` it keeps the steps that can't have been undone",
            )

        await self.runner.deliver(run_id, decide)


def _runner(environment: Environment) -> Runner:
    with suppress(FlowError):  # a broken config must not keep a run from being read or cancelled
        environment.refresh()
    if (engine := environment.config.engine) is None:
        return Runner(environment)
    try:
        from flowtool.runtime.temporal.runner import TemporalRunner
    except ImportError as error:
        problem = f"the config's `engine` needs flowtool installed with its extra, `temporal` ({error})"
        raise FlowError("missing_extra", problem) from None
    return TemporalRunner(environment, engine)
