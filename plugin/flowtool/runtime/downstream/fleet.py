"""The connections to one server: a single one, unless its questions could reach the wrong run."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flowtool.runtime.downstream.connection import Connection

_MOST_CONNECTIONS = 4


class Fleet:
    def __init__(self, connect: Callable[[], "Connection"]) -> None:
        self._connect = connect
        self._connections: list[Connection] = []
        self._keeps_runs_apart = False

    def first(self) -> "Connection":
        self._keeps_runs_apart |= any(each.questions.come_unmarked for each in self._connections)
        self._connections = [each for each in self._connections if not each.retired] or [self._connect()]
        return self._connections[0]

    def for_run(self, run: str, earlier: "Connection | None") -> "Connection":
        """A run stays with the connection that holds its state."""
        first = self.first()
        if earlier and earlier in self._connections:
            return earlier
        return self._apart(run) if self._keeps_runs_apart else first

    def retire(self) -> None:
        for connection in self._connections:
            connection.retire()

    def _apart(self, run: str) -> "Connection":
        """One where no other run may ask, as far as there is room."""
        for connection in self._connections:
            if connection.questions.possible_askers() <= {run}:
                return connection
        if len(self._connections) == _MOST_CONNECTIONS:
            idle = next((each for each in self._connections if each.is_idle), None)
            if idle is None:
                return self._connections[-1]
            idle.give_up("too many of its connections had a cancelled call that might still ask a question")
        self._connections.append(self._connect())
        return self._connections[-1]
