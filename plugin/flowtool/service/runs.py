"""Starting, watching, answering and steering runs."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.runtime.environment import Environment
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.records import Restart
from flowtool.service import reports
from flowtool.service.answers import Answers
from flowtool.service.reading import Reader
from flowtool.service.replies import Reply
from flowtool.service.starting import Options, start_runs
from flowtool.values import Json, decode, listing

_RUNS_PER_PAGE = 50


class RunService:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.runner = Runner(environment)
        self.store = self.runner.store
        self.answers = Answers(self.runner)
        self.reader = Reader(self.runner)

    async def start(self, workflow: Workflow, batch: Sequence[Mapping[str, Json]], options: Options) -> list[str]:
        """One run for each set of inputs: all of them, or on any mistake none."""
        return await start_runs(self.runner, workflow, batch, options)

    async def wait(self, run_id: str, seconds: float | None, *, takes_part: bool = True) -> Reply:
        """The run, once it is no longer running or the time is up."""
        return reports.run_reply(self.runner, await self.runner.watch(run_id, seconds, takes_part=takes_part))

    async def wait_for_all(self, run_ids: Sequence[str], seconds: float) -> Reply:
        return reports.batch_reply(await asyncio.gather(*(self.wait(run_id, seconds) for run_id in run_ids)))

    def is_abandoned(self, run_id: str) -> bool:
        return self.runner.is_abandoned(self.store.runs.get(run_id))

    async def with_receipts(self, reply: Reply, offset: int = 0) -> Reply:
        return reports.add_receipts(reply, await self.reader.replay(reply["run"]), offset)

    def newest(self, workflow: str | None, status: str | None, offset: int = 0) -> Reply:
        rows = self.store.runs.newest(workflow, status, offset, _RUNS_PER_PAGE + 1)
        reply: Reply = {"runs": list(map(reports.run_line, rows[:_RUNS_PER_PAGE]))}
        return reply | {"next_offset": offset + _RUNS_PER_PAGE} if rows[_RUNS_PER_PAGE:] else reply

    def cancel(self, run_id: str, *, unless_waiting: bool = False) -> None:
        """A run that has ended stays as it is."""
        with self.store.transaction(sync=True):
            run = self.store.runs.get(run_id)
            if run.ended is not None or (unless_waiting and run.status == "waiting"):
                return
            self.store.waits.cancel(run_id)
        self.runner.nudge(run_id)

    def retry(self, run_id: str) -> None:
        with self.store.transaction(sync=True):
            run = self.store.runs.get(run_id)
            if run.status not in ("failed", "cancelled"):
                problem = f"only a failed or cancelled run can be retried; this one is {run.status}"
                raise FlowError("cannot_retry", problem)
            if cleanup := decode(run.ending or b"{}").get("cleanup"):
                raise FlowError(
                    "cannot_retry",
                    f"an error handler or `finally` has run ({listing(cleanup)}), and may have undone earlier steps."
                    " Start a new run; with `reuse` it keeps the steps that can't have been undone",
                )
            self.store.runs.append(run_id, self.store.runs.last_number(run_id) + 1, [Restart(time.time())])
            self.store.waits.forget(run_id)
            self.store.runs.reopen(run_id)
        self.runner.nudge(run_id)
