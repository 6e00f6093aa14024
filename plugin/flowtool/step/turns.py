"""For steps that take turns. Each turn is journalled, so the step goes on from there after a crash or a wait."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn, Protocol

from flowtool.values import Json


class Callee(NamedTuple):
    """What a step may have the engine run for it: a step type, or a saved workflow."""

    name: str
    is_workflow: bool = False


class CalleeInfo(NamedTuple):
    description: str
    schema: Json
    """Of the step type's own keys, or of the workflow's inputs."""


class CallResult(NamedTuple):
    """With secrets masked."""

    path: str
    """Of the call's receipt. `query` takes it, in this turn or any later one."""
    error: str | None
    output: dict[str, Json]
    """`{"result": …}` if it is small, and else `{"result_preview": {bytes, shape, head}}`."""


class Turns(Protocol):
    def end(self, calls: Sequence[tuple[Callee, Json]] = (), *, pause: float = 0) -> NoReturn:
        """End this turn, keeping `context.notes`. The next begins from the top of `run`.

        In between, the run sleeps for `pause` seconds, holding no process, and runs each call in order, with
        the keys or inputs given, as a step of its own: journalled, power-checked, and free to wait.
        """

    async def results(self) -> list[CallResult]:
        """Of the calls that the last `end` asked for."""

    async def query(self, path: str, expression: str) -> dict[str, Json]:
        """CEL over an earlier call's `result`, `data`, `text` and `lines`, given as `CallResult.output` is."""

    def describe(self, callee: Callee) -> CalleeInfo: ...
