"""Queries over what a run has stored. They see only the masked copies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from flowtool.engine.run import Receipt
from flowtool.engine.scope import SKIPPED, Scope
from flowtool.errors import FlowError
from flowtool.language.cel import Expression
from flowtool.runtime.effort import work
from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.execution.view import StepFields, View
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.outputs.previews import preview
from flowtool.runtime.outputs.reader import Outputs
from flowtool.service.expressions import compile_query
from flowtool.service.replies import Reply, fitting, fitting_text, room_beside
from flowtool.values import Json, cut, encode


class Reader:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._last: Replay | None = None
        """Paging, and following, come back to the same run."""

    async def replay(self, run_id: str) -> Replay:
        known = self._last if self._last and self._last.run.id == run_id else None
        self._last = await self._runner.replay(await self._runner.fetch(run_id), known)
        return self._last

    async def value(self, run_id: str, source: str) -> Json:
        expression, replay = compile_query(source), await self.replay(run_id)
        return await work(lambda quick: _evaluate(expression, replay, quick))

    async def page(self, run_id: str, source: str, offset: int) -> Reply:
        """A list is paged by items, a map by entries and a text by characters."""
        value = await self.value(run_id, source)
        room = room_beside({})
        page: Json
        if isinstance(value, str):
            page = fitting_text(value, offset, room)
        elif isinstance(value, list):
            page = fitting(islice(value, offset, None), room)
        elif isinstance(value, dict):
            page = dict(fitting(map(list, islice(value.items(), offset, None)), room))
        else:
            return {"value": value}
        reply: Reply = {"value": page}
        end = offset + len(page)
        if not page and end < len(value):
            key = end if isinstance(value, list) else next(islice(value, end, None))
            reply = {"value_preview": preview(value[key])}
            reply["next"] = (
                f"This one is too large for a page. Read it alone: add [{cut(encode(key).decode(), 200)}] to expr."
            )
            end += 1
        if offset or end < len(value) or "next" in reply:
            reply["total"] = len(value)
        return reply | {"next_offset": end} if end < len(value) else reply


def _evaluate(expression: Expression, replay: Replay, quick: bool) -> Json:
    view = View(replay.facts, replay.interpreter.scope, quick, masked=True)
    view["steps"] = StepsByPath(replay.outputs, replay.interpreter.scope, replay.interpreter.run.receipts, quick)
    if any(reference[0] == "result" for reference in expression.references):
        outcome = replay.interpreter.outcome
        if outcome is None or outcome.status != "succeeded":
            raise FlowError("no_result", "the run has not succeeded, so it has no result. Read `steps.ID.text` instead")
        view["result"] = replay.outputs.value(outcome.output, True, quick)
    return view.fill(expression.evaluate)


@dataclass
class StepsByPath(Mapping[str, Any]):
    """Reaches inside repeats and children too: `steps['deploy[3]/build']`."""

    outputs: Outputs
    scope: Scope
    receipts: list[Receipt]
    quick: bool

    @cached_property
    def _by_path(self) -> dict[str, Receipt]:
        return {each.path: each for each in self.receipts}

    def __getitem__(self, path: str) -> StepFields:
        if receipt := self._by_path.get(path):
            if receipt.outcome is None:
                raise FlowError("no_result", f"`{path}` has not ended yet")
            return StepFields(self.outputs, receipt.node, receipt.outcome, True, self.quick)
        if inner := next((each for each in self._by_path if each.endswith(f"/{path}")), None):
            raise FlowError("out_of_scope", f"`{path}` is inside another step: read it as steps['{inner}']")
        return StepFields(self.outputs, self.scope.frame.workflow.nodes[path], SKIPPED, True, self.quick)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self.scope.outcomes))

    def __len__(self) -> int:
        return len(self.scope.outcomes)
