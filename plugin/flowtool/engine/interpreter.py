"""A run as a machine that takes events and starts operations."""

from collections.abc import Sequence
from dataclasses import dataclass

from flowtool.engine.bodies import run_workflow
from flowtool.engine.host import Cancel, Dispatcher, Event, Host
from flowtool.engine.operations import Authorize, Wait
from flowtool.engine.run import Halt, Run, Spent, StandIns, outcome_of
from flowtool.engine.scheduler import FIRM, Region, Scheduler
from flowtool.engine.scope import CANCELLED, Failure, Frame, Outcome, Position, Scope
from flowtool.language.model import Workflow
from flowtool.step import Budget

INPUTS = ":inputs"
"""The key under which the host keeps the run's inputs."""
CONSENT = ":consent"


@dataclass(frozen=True)
class Terms:
    """What was settled about a run when it was started."""

    needs_authority: bool = False
    is_composed: bool = False
    budget: Budget | None = None
    spent: Spent | None = None
    """Set where it begins again, for a retry or a reuse: `Run.spent()` of the interpreter before."""
    warnings: Sequence[Failure] = ()
    """The checker's, which come after the run's own."""


class Interpreter:
    def __init__(
        self,
        host: Dispatcher,
        workflow: Workflow,
        run_id: str,
        started: float,
        stop_after: str | None,
        terms: Terms | None = None,
        stand_ins: StandIns | None = None,
    ) -> None:
        self.run = Run(run_id, Scheduler(host, started), stop_after, stand_ins)
        self._terms = terms = terms or Terms()
        if terms.spent:
            self.run.before, self.run.usage = terms.spent, terms.spent.usage
        scope = Scope(Frame(workflow, INPUTS, None, terms.is_composed), "", {}, {})
        self.scope = self.run.with_budget(scope, "", terms.budget)
        self.outcome: Outcome | None = None
        self._region = Region()
        self.run.scheduler.spawn(self._main())
        self.run.scheduler.advance()

    async def until_done(self, host: Host) -> Outcome:
        while self.outcome is None:
            self.handle(await host.next())
        return self.outcome

    def handle(self, event: Event) -> None:
        scheduler = self.run.scheduler
        scheduler.now = max(scheduler.now, event.at)
        if isinstance(event, Cancel):
            reason = Position(None, "", self.scope).failure("cancelled", "the run was cancelled")
            is_second = bool(self._region.cancelled)
            scheduler.cancel(self._region, FIRM, reason)
            scheduler.cancel_waits(and_sleeps=is_second)
        else:
            scheduler.complete(event)
        scheduler.advance()

    async def _authorize(self) -> Outcome | None:
        """None if the workflow is to run."""
        if not self._terms.needs_authority:
            return None
        position, perform = Position(None, "consent", self.scope), self.run.scheduler.perform
        turn = await perform(CONSENT, Authorize(position, None), self._region)
        if turn.status == "waiting":
            answer = await perform(f"{CONSENT}:wait", Wait(position, turn.key, None), self._region)
            if answer.status == "cancelled":
                return CANCELLED
            turn = await perform(CONSENT, Authorize(position, (turn.key, answer.key)), self._region)
        return None if turn.status == "succeeded" and not turn.control["errand"] else outcome_of(turn)

    async def _main(self) -> None:
        try:
            outcome = await self._authorize() or await run_workflow(self.run, self.scope, self._region)
        except Halt as halt:
            outcome = halt.outcome
        if self._region.cancelled and outcome.error:
            self.run.warnings.append(outcome.error)
            outcome = CANCELLED
        self.run.warnings += self._terms.warnings
        self.outcome = outcome
