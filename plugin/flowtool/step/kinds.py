"""Kinds of step that the engine does more for."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from flowtool.step.base import Step
from flowtool.step.context import Context
from flowtool.step.models import Budget, ModelEntry, Usage
from flowtool.step.turns import Callee
from flowtool.values import Json


class ModelStep(Step):
    """Calls the model that its `model` key names. Its keys are masked, it is under the budgets, and it reworks."""

    preset_key: ClassVar[str | None] = None
    """A key that names an entry of `agents` in the config, whose keys are then the step's defaults."""

    default_budget: ClassVar[Budget | None] = None
    """For each attempt, where the workflow sets no budget over it."""

    @classmethod
    def estimate(cls, written: Mapping[str, Json], entry: ModelEntry) -> Usage:
        """A generous guess at what one run of the step uses."""
        return Usage(cost=None, turns=1, models=(entry.model,))

    @classmethod
    def diagnose(cls, entry: ModelEntry, variables: Mapping[str, str]) -> str | None:
        """What would keep this model from being called, such as a missing key. It calls nothing."""
        return None

    @classmethod
    def powers(cls, keys: Mapping[str, Json]) -> Iterable[str]:
        return ("model",)


class TurnTaking(Step):
    """Works in turns, through `context.turns`. Its `timeout` is for them all, less the time spent waiting."""

    @classmethod
    def callees(cls, written: Mapping[str, Json]) -> Iterable[Callee]:
        """All that it may ask the engine to run. `written` may hold anything, as for `check`."""
        return ()

    def is_turn_safe(self, notes: Mapping[str, Json]) -> bool:
        """Whether the turn about to begin may be repeated after a crash, though the step as a whole may not."""
        return True

    async def abandon(self, context: Context) -> None:
        """One last turn after a cancel or a timeout, with the notes of the last that ended, to call off its work."""


class Remembering(Step):
    """Its output is a map of values for `state`, which are kept if the run succeeds."""

    pure: ClassVar[bool] = True
