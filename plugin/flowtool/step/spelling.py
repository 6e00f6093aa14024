"""Tells a slip of the finger from another word."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import TypeAlias

Words: TypeAlias = Mapping[str, str]
"""Each word used here, with those that other tools use for it, separated by spaces."""


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """Without what differs between `dependsOn`, `depends-on` and `depends_on`."""
    return name.lower().replace("_", "").replace("-", "")


def meant(word: str, known: Collection[str], *habits: Words) -> str | None:
    """The known word that this one surely stands for, by habit or by a slip of the finger."""
    ours = (here for table in habits for here, words in table.items() if folded(word) in map(folded, words.split()))
    return next((here for here in ours if here in known), None) or misspelling(word, known)


def misspelling(name: str, known: Collection[str]) -> str | None:
    """The known name that is one slip of the finger away, if there is just one."""
    word = folded(name)
    near = [each for each in known if folded(each) == word] or [each for each in known if _slips(word, folded(each))]
    return near[0] if len(near) == 1 else None


def _slips(one: str, other: str) -> bool:
    """Whether a letter was dropped, added, changed, or swapped with the next. Other digits make another name."""
    if abs(len(one) - len(other)) > 1 or max(len(one), len(other)) < 4:
        return False
    same = next(
        (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other))
    )
    left, right = one[same:], other[same:]
    is_near = left[1:] in (right, right[1:]) or left == right[1:] or left[1::-1] + left[2:] == right
    return is_near and re.sub(r"\D", "", one) == re.sub(r"\D", "", other)
