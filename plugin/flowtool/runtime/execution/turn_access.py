"""What a step that takes turns is given."""

from collections.abc import Sequence
from functools import partial
from inspect import cleandoc
from typing import NoReturn

from flowtool.engine.operations import Execute
from flowtool.errors import FlowError
from flowtool.language.cel import compile_expression
from flowtool.language.model import Action, Call
from flowtool.language.registry import keys_schema
from flowtool.language.text.issues import choices
from flowtool.runtime.effort import work
from flowtool.runtime.execution.suspension import Suspended
from flowtool.runtime.execution.view import RunFacts, View
from flowtool.runtime.outputs.previews import result_json, value_json
from flowtool.step import Callee, CalleeInfo, CallResult
from flowtool.values import Json

_RESULT_BYTES = 20_000
_NAMES = ("result", "data", "text", "lines")


class TurnAccess:
    def __init__(self, facts: RunFacts, turn: Execute) -> None:
        self._facts = facts
        self._turn = turn

    def end(self, calls: Sequence[tuple[Callee, Json]] = (), *, pause: float = 0) -> NoReturn:
        for callee, _ in calls:
            self.describe(callee)
        raise Suspended(calls=list(calls), pause=pause)

    async def results(self) -> list[CallResult]:
        results = []
        for path, outcome in self._turn.results[len(self._turn.results) - self._turn.new_results :]:
            try:
                output = await work(partial(result_json, self._facts.outputs, outcome.output, _RESULT_BYTES))
            except FlowError:  # it does not parse
                output = await self._text(path)
            results.append(CallResult(path, outcome.error.message if outcome.error else None, output))
        return results

    async def query(self, path: str, expression: str) -> dict[str, Json]:
        outcomes, outputs = dict(self._turn.results), self._facts.outputs
        if path not in outcomes:
            raise FlowError("unknown_step", f"there is no call `{path}`. {choices(path, outcomes)}")
        compiled, key = compile_expression(expression), outcomes[path].output

        def evaluate(quick: bool) -> dict[str, Json]:
            view = View(self._facts, self._turn.position.scope, quick, masked=True)
            for name, *_ in compiled.references:
                if name not in _NAMES:
                    raise FlowError("unknown_name", f"`{name}` is not in scope. {choices(name, _NAMES)}")
                if name == "result" or key is None or (output := outputs.of(key)) is None:
                    view[name] = outputs.value(key, True, quick)
                else:
                    view[name] = getattr(outputs, name)(key, output, True, quick)
            return value_json(view.fill(compiled.evaluate), _RESULT_BYTES)

        return await work(evaluate)

    async def _text(self, path: str) -> dict[str, Json]:
        try:
            return await self.query(path, "text")
        except FlowError as unreadable:
            return {"result_preview": {"shape": unreadable.message}}

    def describe(self, callee: Callee) -> CalleeInfo:
        node = self._turn.node.callees.get(callee)
        match node and node.body:
            case Call(workflow):
                return CalleeInfo(workflow.description, workflow.inputs.json_schema())
            case Action(kind):
                return CalleeInfo(cleandoc(kind.__doc__ or ""), keys_schema(kind))
        raise FlowError("not_granted", f"`{callee.name}` is not among what this step may call")
