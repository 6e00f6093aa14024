"""Saves a journal of the current format, for every later release to open. Run it once for each new format."""

import sqlite3
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from flowtool.runtime.storage.database import FORMAT
from support import everything
from support.project import Project


def answered(project, times):
    reply = project.call("everything")
    for _ in range(times):
        wait = reply["waiting"][0]
        reply = project.call("workflow_answer", run=reply["run"], id=wait["id"], answer=everything.answer_for(wait))
    return reply["run"]


with TemporaryDirectory() as folder, Project(Path(folder)) as project:
    everything.install(project)
    for times in (2, 4, 5):
        answered(project, times)
    project.call("workflow_control", run=answered(project, 1), action="cancel")
    project.restart()
    database = sqlite3.connect(next(project.home.rglob("journal.db")))
    database.execute("UPDATE definitions SET sources = CAST(replace(sources, ?, '') AS BLOB)", (str(project.dir),))
    lines = [*database.iterdump(), f"PRAGMA user_version = {FORMAT};", "PRAGMA journal_mode = WAL;", ""]
    (Path(__file__).with_name("journals") / f"format-{FORMAT}.sql").write_text("\n".join(lines))
