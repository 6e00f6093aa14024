"""A `glob` as it is written: its choices, and where each one starts."""

import re
from itertools import takewhile
from pathlib import PurePath
from typing import NamedTuple

from flowtool.step import StepError

_WILDCARD = re.compile(r"[*?[]")
_CHOICE = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
_MOST_PATTERNS = 1000


class Pattern(NamedTuple):
    start: PurePath
    rest: tuple[str, ...]
    """The parts from the first wildcard on."""


def patterns_in(glob: str) -> list[Pattern]:
    """`*.{md,txt}` as `*.md` and `*.txt`."""
    pending, patterns = [glob], list[Pattern]()
    while pending:
        text = pending.pop()
        if choice := _CHOICE.search(text):
            options = choice[1].split(",")
            if len(patterns) + len(pending) + len(options) > _MOST_PATTERNS:
                problem = f"the {{a,b}} choices in `glob` make more than {_MOST_PATTERNS:,} patterns. Use wildcards"
                raise StepError("too_large", problem)
            pending += (text[: choice.start()] + option + text[choice.end() :] for option in reversed(options))
        else:
            patterns.append(_split(text))
    return patterns


def has_wildcard(part: str) -> bool:
    return _WILDCARD.search(part) is not None


def _split(text: str) -> Pattern:
    parts = PurePath(text).parts
    plain = list(takewhile(lambda part: not has_wildcard(part), parts))
    return Pattern(PurePath(*plain), parts[len(plain) :])
