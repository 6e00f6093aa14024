"""Every open wait of the project."""

import time
from typing import NamedTuple

from flowtool.errors import FlowError
from flowtool.runtime.storage.overview import Overview
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.storage.waits import WaitRow
from flowtool.service.service import Service
from flowtool.values import clip


class Waiting(NamedTuple):
    run: RunRow
    wait: WaitRow


class Inbox:
    def __init__(self, service: Service) -> None:
        self._store = service.runs.store
        self._overview = Overview(self._store.database)

    def count(self) -> int:
        return self._overview.count_open_waits(time.time())

    def page(self, offset: int, count: int) -> list[Waiting]:
        return [self.get(*each) for each in self._overview.open_waits(time.time(), offset, count)]

    def get(self, run_id: str, key: str) -> Waiting:
        """Open or not."""
        run = self._store.runs.get(run_id)
        if wait := self._overview.wait(run_id, key):
            return Waiting(run, wait)
        raise FlowError("unknown_wait", f"run {run_id} has no wait `{clip(key, 80)}`")
