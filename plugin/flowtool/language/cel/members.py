"""`x in list`, asked of one long list for many items, in linear time overall."""

from dataclasses import dataclass
from typing import Any

_LONG = 64
_SCANS_BEFORE_A_SET = 8
_LISTS_KEPT = 4


@dataclass
class _Searched:
    items: list[Any]  # kept alive, so that its id is not used again
    scans: int = 0
    scalars: set[Any] | None = None


class Members:
    """The lists searched lately. No value is changed once it is made, so a set of its items stays true."""

    def __init__(self) -> None:
        self._lists: dict[int, _Searched] = {}

    def include(self, items: list[Any], scalar: Any) -> bool:
        if len(items) < _LONG:
            return scalar in items
        if (searched := self._lists.get(id(items))) is None:
            if len(self._lists) >= _LISTS_KEPT:
                self._lists = {}
            searched = self._lists[id(items)] = _Searched(items)
        if searched.scalars is None:
            searched.scans += 1
            if searched.scans <= _SCANS_BEFORE_A_SET:
                return scalar in items
            searched.scalars = {item for item in items if item is None or type(item) in (str, int, float)}
        return scalar in searched.scalars
