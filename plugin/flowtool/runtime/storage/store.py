"""Everything that a project keeps on disk."""

from pathlib import Path

from flowtool.runtime.outputs.artifacts import Artifacts
from flowtool.runtime.secrecy.secrets import Secrets
from flowtool.runtime.storage.database import Database
from flowtool.runtime.storage.grants import Grants
from flowtool.runtime.storage.owners import Owners
from flowtool.runtime.storage.runs import Runs
from flowtool.runtime.storage.schedules import Schedules
from flowtool.runtime.storage.shelf import Shelf
from flowtool.runtime.storage.state import State
from flowtool.runtime.storage.waits import Waits


class Store:
    def __init__(self, state: Path) -> None:
        self.folder = state
        self.database = Database(state)
        self.transaction = self.database.transaction
        self.runs = Runs(self.database)
        self.waits = Waits(self.database)
        self.shelf = Shelf(self.database)
        self.grants = Grants(self.database)
        self.state = State(self.database)
        self.schedules = Schedules(self.database)
        self.owners = Owners(state / "owners")
        self.run_folders = state / "runs"

    def artifacts(self, run_id: str, secrets: Secrets) -> Artifacts:
        return Artifacts(self.run_folders, run_id, secrets)

    def close(self) -> None:
        self.owners.leave()
        self.database.close()
