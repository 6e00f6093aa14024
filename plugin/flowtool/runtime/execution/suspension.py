"""How a turn ends before its step does."""

from dataclasses import dataclass

from flowtool.runtime.records import Asked
from flowtool.step import Callee
from flowtool.values import Json


@dataclass(eq=False)
class Suspended(BaseException):
    """Unwinds a step that has to wait. It is not an `Exception`, so that no step swallows it."""

    asked: Asked | None = None
    until: float | None = None
    calls: list[tuple[Callee, Json]] | None = None
    pause: float = 0
