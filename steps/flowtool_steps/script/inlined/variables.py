"""Gives each expression in a source an environment variable."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from flowtool.step import Json

# Stands for each expression while the source is scanned.
HOLE = "\0"


class Unsure(Exception):
    """A value stands where no rewriting is certain to keep the meaning and make it safe."""


@dataclass
class Variables:
    """Names each value in turn."""

    expressions: Iterator[str]
    taken: set[str]
    given: Mapping[str, Json]
    added: dict[str, str] = field(default_factory=dict)

    def next(self, *, as_json: bool = False) -> str:
        expression = next(self.expressions)
        if as_json and expression.startswith("secrets"):
            raise Unsure
        value = f"${{{{ toJson({expression}) }}}}" if as_json else f"${{{{ {expression} }}}}"
        for name, held in (*self.given.items(), *self.added.items()):
            if held == value and name.isidentifier():
                return name
        name = stem = _name_for(expression)
        for number in range(2, len(self.taken) + 3):
            if name not in self.taken:
                break
            name = f"{stem}_{number}"
        self.taken.add(name)
        self.added[name] = value
        return name


def _name_for(expression: str) -> str:
    """Prefixed, so that an input called `path` or `home` does not replace the system's variable."""
    if secret := re.fullmatch(r"secrets\.(\w+)", expression, re.ASCII):
        return secret[1]
    if not re.fullmatch(r"[A-Za-z_][\w.]{0,60}", expression, re.ASCII):
        return "VALUE"
    first, *rest = expression.upper().split(".")
    prefix = {"INPUTS": "INPUT", "STEPS": "STEP"}.get(first, first if rest or first == "ITEM" else f"ITEM_{first}")
    return "_".join([prefix, *(part for part in rest if part != "DATA")])
