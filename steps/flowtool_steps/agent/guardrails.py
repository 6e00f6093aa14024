"""Rules that refuse some of an agent's calls."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from flowtool.step import Expression, FlowError, Json, Keys, Problem, StepError, Text, has_expression, listing
from flowtool_steps.agent import scope


class Guardrail(Keys):
    deny: Annotated[list[Text], Field(min_length=1)] | str
    """A tool as `tools` names it, or several. `*` stands for any text."""
    when: Expression | None = None
    """Deny only the calls for which this holds. It has `tool` and `args` in scope."""
    reason: Text = "this call is not allowed"
    """What the agent is told."""


async def enforce(guardrails: Sequence[Guardrail], tool: str, arguments: dict[str, Json], project: Path) -> None:
    """A rule that can't be evaluated denies."""
    if tool in ("read_file", "write_file") and isinstance(path := arguments.get("path"), str):
        arguments = arguments | {"path": _plain_path(path, project)}
    for rule in guardrails:
        if not any(scope.fits(tool, pattern) for pattern in _patterns(rule.deny)):
            continue
        try:
            if rule.when and await rule.when(tool=tool, args=arguments) is False:
                continue
        except FlowError as error:
            raise StepError(
                "denied", f"Refused, as a guardrail can't be tested on this call: {error.message}"
            ) from None
        raise StepError("denied", f"Refused: {rule.reason}")


def problems(written: Mapping[str, Json]) -> Iterator[Problem]:
    """A rule that names no tool would look like a guard, and be none."""
    rules, tools = written.get("guardrails"), scope.entries(written)
    for index, rule in enumerate(rules if isinstance(rules, list) else ()):
        for pattern in _patterns(rule.get("deny")) if isinstance(rule, dict) else ():
            if not has_expression(pattern) and not any(_may_meet(pattern, each) for each in tools):
                message = f"`{pattern}` is none of the agent's tools, which are: {listing(tools)}"
                yield Problem("unknown_tool", message, ("guardrails", index, "deny"))


def _may_meet(one: str, other: str) -> bool:
    if "*" in one and "*" in other:
        starts = one.partition("*")[0], other.partition("*")[0]
        return max(starts, key=len).startswith(min(starts, key=len))
    return scope.fits(one, other) or scope.fits(other, one)


def _patterns(deny: Json) -> list[str]:
    return [each for each in (deny if isinstance(deny, list) else [deny]) if isinstance(each, str)]


def _plain_path(path: str, project: Path) -> str:
    """So that `./a`, `b/../a` and a link to `a` all meet a rule about `a`."""
    real, root = Path(os.path.realpath(project / os.path.expanduser(path.replace("\0", "")))), project.resolve()
    return str(real.relative_to(root) if real.is_relative_to(root) else real)
