"""How a case's run ended, as its expectations see it. Secrets are masked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from flowtool.runtime.execution.summary import error_json, summarize
from flowtool.runtime.execution.view import View
from flowtool.service.runs.reading import StepsByPath
from flowtool.service.testing.host import Rehearsal
from flowtool.service.testing.stage import Stage, shown_keys
from flowtool.service.testing.targets import find_target
from flowtool.values import Json


async def ending_of(rehearsal: Rehearsal) -> View:
    """The scope of a `check`."""
    stage, interpreter = rehearsal.stage, rehearsal.interpreter
    outcome, scope = interpreter.outcome, interpreter.scope
    status, summary = await summarize(outcome, interpreter, stage.executor) if outcome else ("waiting", {})
    output = outcome.output if outcome and status == "succeeded" else None
    view = View(stage.facts, scope, quick=False, masked=True)
    view.update(
        status=status,
        result=stage.outputs.value(output, masked=True, quick=False),
        error=summary.get("error"),
        warnings=[error_json(each) for each in interpreter.run.warnings],
        waiting=[
            {"id": asked.name or wait.position.path, "kind": asked.kind, "message": asked.message}
            for wait, asked in rehearsal.open_waits()
        ],
        steps=StepsByPath(stage.outputs, scope, interpreter.run.receipts, False),
        calls=_Calls(stage),
    )
    return view


@dataclass
class _Calls(Mapping[str, list[Json]]):
    """`calls.ID`: the keys that the step was given, once for each call."""

    stage: Stage

    def __getitem__(self, name: str) -> list[Json]:
        target, masker = find_target(self.stage.case.workflow, name), self.stage.artifacts.masker
        return [masker.value(shown_keys(keys)) for position, keys in self.stage.calls if target.covers(position)]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(position.path for position, _ in self.stage.calls))

    def __len__(self) -> int:
        return len(list(iter(self)))
