"""What runs in place of a mocked step."""

from dataclasses import replace
from typing import ClassVar

from flowtool.language.model import Action, Call, Node
from flowtool.language.template import Template
from flowtool.service.testing.cases import Mock
from flowtool.step import Context, Step, StepError
from flowtool.values import Json, as_text


class WholeBlock(Step):
    """The type of a block or a child that is mocked whole."""

    inputs: Json = None

    async def run(self, context: Context) -> None:
        raise AssertionError("its mock runs in its place")


def whole_block(node: Node) -> Action:
    """A child's inputs are still worked out, and must still fit."""
    if not isinstance(call := node.body, Call):
        return Action(WholeBlock, Template(lambda scope, budget: {}, (), {}))
    bind, render = call.workflow.inputs.bind, call.inputs.render
    return Action(WholeBlock, replace(call.inputs, render=lambda *given: {"inputs": bind(render(*given))}))


class StandIn(Step):
    model_config: ClassVar[Json] = {"arbitrary_types_allowed": True}

    step: Step
    mock: Mock
    is_parsed: bool

    async def run(self, context: Context) -> None:
        keys, output = self.mock.keys, context.output
        if keys.text is not None:
            output.write(keys.text.encode())
        if keys.has_data and keys.text is None and self.step.prints and not self.is_parsed:
            output.write(as_text(keys.data).encode())
        elif keys.has_data:
            output.set_data(keys.data)
        output.fields.update(self.mock.fields)
        try:
            self.step.imitate(context)
        except StepError as own:
            raise (StepError(keys.error.code or own.code, keys.error.message) if keys.error else own) from None
        if keys.error:
            output.fields = dict(self.mock.fields)  # the defaults are those of a success
            raise StepError(keys.error.code or "mock_error", keys.error.message)
