"""Parsed outputs, so that the steps and items that read one need not each parse it."""

from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock

from flowtool.language.cel import Members
from flowtool.runtime.effort import QUICK_BYTES
from flowtool.values import Json

_ROOM_BYTES = 64 * 2**20
_KEPT_AT_LEAST = 4


class _Shelf:
    """The least recently used go first."""

    def __init__(self) -> None:
        self.entries: OrderedDict[Hashable, tuple[Json, int]] = OrderedDict()
        self.size = 0


class Cache:
    """Small and large values are kept apart, so that a stream of small ones never pushes out a large one in use."""

    def __init__(self) -> None:
        self._lock = Lock()
        self.clear()

    def clear(self) -> None:
        self._shelves = _Shelf(), _Shelf()
        self.members = Members()

    def get(self, key: Hashable) -> tuple[Json, int] | None:
        with self._lock:
            for shelf in self._shelves:
                if entry := shelf.entries.get(key):
                    shelf.entries.move_to_end(key)
                    return entry
        return None

    def put(self, key: Hashable, value: Json, size: int) -> None:
        shelf, size = self._shelves[size > QUICK_BYTES], max(size, 2048)
        with self._lock:
            shelf.size += size - shelf.entries.pop(key, (None, 0))[1]
            shelf.entries[key] = value, size
            while shelf.size > _ROOM_BYTES and len(shelf.entries) > _KEPT_AT_LEAST:
                shelf.size -= shelf.entries.popitem(last=False)[1][1]
