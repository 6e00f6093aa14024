"""Everything that a project keeps on disk."""

from pathlib import Path

from flowtool.runtime.local.database import Database
from flowtool.runtime.local.grants import Grants
from flowtool.runtime.local.owners import Owners
from flowtool.runtime.local.runs import Runs
from flowtool.runtime.local.shelf import Shelf
from flowtool.runtime.local.state import State
from flowtool.runtime.local.waits import Waits


class Store:
    def __init__(self, state: Path) -> None:
        self.database = Database(state)
        self.transaction = self.database.transaction
        self.runs = Runs(self.database)
        self.waits = Waits(self.database)
        self.shelf = Shelf(self.database)
        self.grants = Grants(self.database)
        self.state = State(self.database)
        self.owners = Owners(state / "owners")
        self.run_folders = state / "runs"

    def close(self) -> None:
        self.owners.leave()
        self.database.close()
