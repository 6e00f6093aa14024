"""The installed step types, each imported when a file first names it."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from flowtool.errors import FlowError
from flowtool.language.syntax import CONTROL_TYPES, Control
from flowtool.language.text.issues import choices
from flowtool.step import Step
from flowtool.values import Json


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="flowtool.steps")}


def type_names() -> list[str]:
    return sorted({*_entry_points(), *CONTROL_TYPES})


@cache
def step_type(name: str) -> type[Step] | type[Control]:
    if name in CONTROL_TYPES:
        return CONTROL_TYPES[name]
    if name not in _entry_points():
        raise FlowError("unknown_type", f"`{name}` is not a step type. {choices(name, type_names())}")
    return _load(_entry_points()[name])


@cache
def judge_type() -> type[Step]:
    """The step that judges: one registered under any name but `judge` takes the built-in one's place."""
    return _load(max(entry_points(group="flowtool.judge"), key=lambda entry: entry.name != "judge"))


def _load(entry: EntryPoint) -> type[Step]:
    name = entry.name
    try:
        loaded = entry.load()
    except Exception as error:
        raise FlowError("broken_plugin", f"the step type `{name}` can't be loaded: {error!r}") from error
    if not (isinstance(loaded, type) and issubclass(loaded, Step)):
        raise FlowError("broken_plugin", f"the step type `{name}` is not a subclass of flowtool.step.Step")
    return loaded


@cache
def keys_schema(kind: type[Step] | type[Control]) -> dict[str, Json]:
    return kind.model_json_schema()
