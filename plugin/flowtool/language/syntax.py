"""The keys of a workflow file, of any step, and of the control-flow steps."""

import re
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, PositiveInt, StrictBool, WithJsonSchema, model_validator

from flowtool.language.settings.engine import Name
from flowtool.step import Budget, Duration, Keys, Text
from flowtool.step.keys import seconds
from flowtool.values import Json, as_text

DEFAULT_TIMEOUT = 600.0

Format: TypeAlias = Literal["json", "jsonl", "csv", "yaml", "toml", "xml", "text"]
Steps: TypeAlias = Annotated[list[Json], Field(min_length=1)]
Condition: TypeAlias = StrictBool | str
Timeout: TypeAlias = Annotated[Duration, Field(gt=0)]


def _interval(rate: Json) -> float:
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) ?/ ?(\d*)(ms|s|m|h|d)", as_text(rate))
    if not parts or not float(parts[1]):
        raise ValueError("must be a rate such as 3/s, 100/m or 5/10s")
    return seconds((parts[2] or "1") + parts[3]) / float(parts[1])


def short_for(key: str) -> BeforeValidator:
    """Lets a bare value stand for a map with this one key."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {key: value})


class Retry(Keys):
    attempts: PositiveInt | None = None
    """In all: 3, or 10 with `until`."""
    delay: Duration = 1
    """Before the second attempt. It then doubles, with jitter."""
    max_delay: Duration | None = None
    """Where doubling stops: a minute, or `delay` if that is longer."""
    when: Condition | None = None
    """Retry only if this holds. It has `error` in scope."""
    until: Condition | None = None
    """An attempt counts as failed until this holds. It reads the step's own output."""


class Parse(Keys):
    format: Format
    """How the text is read."""
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """Between the columns of a CSV."""
    skip_lines: Annotated[int, Field(ge=0)] | None = None
    """Above the header of a CSV."""
    skip_footer: Annotated[int, Field(ge=0)] | None = None
    """Rows at the end of a CSV that are not data, such as totals."""

    @model_validator(mode="after")
    def _has_options_only_for_csv(self) -> Self:
        options = sorted(self.model_dump(exclude={"format"}, exclude_none=True))
        if options and self.format != "csv":
            raise ValueError(f"takes `{options[0]}` only with `format: csv`")
        return self


class Verify(Keys):
    check: Condition | None = None
    """Must hold. It reads the step's own output."""
    judge: Text | None = None
    """What must be true of the output, in plain words, for a model to judge."""
    model: str | None = None
    """The judge's. By default, `default`."""
    attempts: PositiveInt | None = None
    """Tries in all. A model or agent gets 3, and is told the reason each time; any other step gets 1."""
    on_fail: Literal["review", "fail", "warn"] | None = None
    """After the last try, or an unsure verdict. By default a model or agent waits for `review`, and others fail."""


class Spending(Keys):
    budget: Budget | None = None
    """For the models in and under it, shared by its items and children."""


class Settings(Keys):
    """The keys of a step that steer the engine, and whose values may be expressions."""

    timeout: Timeout | None = None
    """For each attempt and item. A step that executes gets 10 minutes; blocks and waits have no limit."""
    retry: Annotated[Retry, short_for("attempts")] | None = None
    """The number of attempts in all, or a map."""
    idempotent: bool | None = None
    """Safe to repeat. True by default for pure steps, reads, GET, HEAD and tools so annotated."""
    parse: Annotated[Parse, short_for("format")] | None = None
    """How the text becomes `data`: `json`, `jsonl`, `csv`, `yaml`, `toml`, `xml` or `text`, or a map."""
    concurrency: PositiveInt | None = None
    """Items at once: 4 if the step is idempotent, else 1."""
    rate: Annotated[float, BeforeValidator(_interval), WithJsonSchema({"type": "string"})] | None = None
    """How often an item may start, such as `3/s`."""


class Common(Settings, Spending):
    """The keys of any step."""

    id: str
    """A name of letters, digits and `_`, unique in the file."""
    type: str
    """The step type."""
    title: Text | None = None
    """Shown in place of the id."""
    needs: list[str] | str | None = None
    """Sibling steps to wait for: by default the one before. Steps that it refers to are always added."""
    when: Condition | None = None
    """False skips this step. If it names the item, it filters the items."""
    for_each: list[Json] | str | None = None
    """Run once for each item of this list."""
    as_: str | None = Field(None, alias="as")
    """A name for the item, in place of `item`."""
    on_error: Literal["fail", "continue"] | Steps = "fail"
    """What a failure does. A list of steps runs with `error` in scope, and the step then still fails."""
    recover: StrictBool = False
    """The output of the `on_error` steps becomes this step's, and it succeeds."""
    output_schema: Json = None
    """A JSON Schema that `data` must fit."""
    verify: Verify | None = None
    """A test that the output must pass."""
    runs_on: Name | None = None
    """On Temporal, the label that a worker needs to run it, or the steps inside it. Ignored elsewhere."""


class Control(Keys):
    """A step type that the engine carries out itself."""


class Group(Control):
    """Several steps as one, for `for_each`, `retry`, `timeout` or `on_error` over them all."""

    steps: Steps
    """They run in order, unless `needs` says otherwise."""
    finally_: Steps | None = Field(None, alias="finally")
    """Runs after success, failure and cancel, with `error` (or null) in scope."""
    result: Json = None
    """The group's output. By default, its last step's."""


class Rounds(Keys):
    max_iterations: PositiveInt = 100
    """Reaching it fails the step."""


class Loop(Control, Rounds):
    """Repeats steps, with `index` and `previous`, the output of the round before, in scope."""

    steps: Steps
    """They run in order, unless `needs` says otherwise."""
    until: Condition
    """Tested after each round, on that round's steps."""
    result: Json = None
    """A round's output. By default, its last step's."""


class Case(Keys):
    when: Condition | None = None
    """An expression that must hold."""
    judge: Text | None = None
    """Instead of `when`: what must be true of the branch's `input`, in plain words."""
    steps: Steps
    """What runs then."""


class Branch(Control):
    """Runs the steps of the first case that holds. With none, and no `otherwise`, it is skipped."""

    cases: Annotated[list[Case], Field(min_length=1)]
    """Tried in order."""
    otherwise: Steps | None = None
    """What runs if no case holds."""
    input: Json = None
    """What the `judge` cases are about."""
    model: str | None = None
    """The judge's. By default, `default`."""
    all: StrictBool = False
    """Run each case that holds, in order. The output is then a list."""


class Call(Control):
    """Runs another workflow, and gives its result."""

    workflow: Text
    """Its name."""
    inputs: dict[str, Json] = Field(default={})
    """Its inputs."""


class Stop(Control):
    """Ends its own workflow early. With `when`, it is a gate."""

    result: Json = None
    """The workflow's result."""
    error: Text | None = None
    """Ends it as failed, with this message."""


class Whole(Keys):
    """The keys of a workflow that steer the engine, and whose values may be expressions."""

    timeout: Timeout | None = None
    """For the whole run. Time spent only waiting for an answer does not count."""
    concurrency: PositiveInt = 16
    """How many steps may execute at once."""


class Environment(Keys):
    env: dict[str, Text] = Field(default={})
    """Variables for every script. They may hold secrets."""


class Schedule(Keys):
    cron: Annotated[list[str], Field(min_length=1)] | str
    """A cron line, or several."""
    timezone: str | None = None
    """Such as `Europe/Paris`."""
    inputs: dict[str, Json] = Field(default={})
    """For each run."""


class File(Whole, Environment, Spending):
    """The keys of a workflow file."""

    description: Text = ""
    """What the tool does, for the model that picks it."""
    inputs: dict[str, Json] | None = None
    """Each input's name and JSON Schema, or just its type."""
    steps: Steps
    """They run in order, unless `needs` says otherwise."""
    finally_: Steps | None = Field(None, alias="finally")
    """Runs after success, failure and cancel, with `error` (or null) in scope."""
    result: Json = None
    """What the caller gets. By default, the output of the last step."""
    output_schema: Json = None
    """A JSON Schema that the result must fit."""
    state_key: Text | None = None
    """Runs with the same key share one `state`. It may read `inputs`."""
    schedule: Annotated[Schedule, short_for("cron")] | None = None
    """When it should run: a cron line, a list of them, or a map. It counts once a person sets it."""
    expose: bool = True
    """False gives it no tool of its own: only other workflows and the CLI can call it."""


CONTROL_TYPES: dict[str, type[Control]] = {
    "branch": Branch,
    "group": Group,
    "loop": Loop,
    "stop": Stop,
    "workflow": Call,
}
