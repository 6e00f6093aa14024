"""The journal is the run: any prefix of it leads to the same end, in this release and in later ones."""

import json
import random
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from flowtool.runtime.places import Places
from flowtool.runtime.storage.database import FORMAT
from support import everything

SAVED = sorted(Path(__file__).with_name("journals").glob("format-*.sql"))


def journal_file(project):
    return Places.find(project.dir, project.env).make_state() / "journal.db"


def see_through(project, reply, answer=lambda wait: wait["id"]):
    while reply["status"] in ("running", "waiting"):
        if waits := reply.get("waiting"):
            reply = project.call("workflow_answer", run=reply["run"], id=waits[-1]["id"], answer=answer(waits[-1]))
        else:
            reply = project.call("workflow_status", run=reply["run"], wait=30)
    return reply


class RandomWorkflow:
    """Its result follows from the file alone, however its steps interleave."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.ids = (f"s{number}" for number in count())
        steps = self.block(2, [])
        self.text = json.dumps({"steps": steps, "result": [self.read(each["id"]) for each in steps]})

    def read(self, step):
        return f"${{{{ [steps.{step}.status, steps.{step}.text] }}}}"

    def block(self, depth, visible):
        steps = []
        for _ in range(self.chance.randint(2, 4) if depth == 2 else self.chance.randint(1, 2)):
            steps.append(self.step(depth, [*visible, *(each["id"] for each in steps)]))
        return steps

    def step(self, depth, visible):
        pick, step_id = self.chance.choice, next(self.ids)
        seen = self.read(pick(visible)) if visible else 1

        def inner():
            return self.block(depth - 1, visible)

        kinds = [
            lambda: {"type": "value", "value": [step_id, seen]},
            lambda: {"type": "script", "run": ["cksum"], "stdin": seen, "idempotent": True},
            lambda: {
                "type": "script",
                "run": ["false"],
                "idempotent": True,
                "on_error": "continue",
                "retry": {"delay": 0},
            },
            lambda: {"type": "ask", "message": "?", "timeout": "1h"},
            lambda: {
                "type": "group",
                "steps": [{"id": next(self.ids), "type": "sleep", "duration": 0.001}],
                "result": 0,
            },
        ]
        blocks = [
            lambda: {"type": "group", "steps": inner(), "finally": inner(), "timeout": "1h"},
            lambda: {"type": "loop", "steps": inner(), "until": "index == 1"},
            lambda: {
                "type": "branch",
                "cases": [{"when": pick(["1 < 2", "1 > 2"]), "steps": inner()}],
                "otherwise": inner(),
            },
            lambda: {"type": "script", "run": ["false"], "idempotent": True, "on_error": inner(), "recover": True},
        ]
        keys = pick([{}, {}, {"needs": []}, {"when": "1 > 2"}, {"for_each": [1, 2], "concurrency": pick([1, 2])}])
        return {"id": step_id, **pick(kinds + blocks * 2 if depth else kinds)(), **keys}


@pytest.mark.parametrize("seed", range(12))
def test_any_prefix_of_a_journal_leads_to_the_same_result(project, seed):
    whole = see_through(project, project.run(RandomWorkflow(seed).text))
    assert whole["status"] == "succeeded"
    with closing(sqlite3.connect(journal_file(project), timeout=30)) as database:
        commits = database.execute("SELECT entries FROM journal ORDER BY number").fetchall()
        entries = [entry for (commit,) in commits for entry in json.loads(commit)]
        lengths = range(1, len(entries) + 1)
        for length in random.Random(seed).sample(lengths, min(12, len(lengths))):
            run = f"prefix{length}"
            with database:
                database.execute(
                    """INSERT INTO runs (id, workflow, definition, request, started, due)
                       SELECT ?, workflow, definition, request, started, 0 FROM runs WHERE id = ?""",
                    (run, whole["run"]),
                )
                database.execute("INSERT INTO journal VALUES (?, 1, ?)", (run, json.dumps(entries[:length]).encode()))
            assert see_through(project, {"run": run, "status": "running"})["result"] == whole["result"]


def test_there_is_a_saved_journal_of_the_current_format():
    assert f"format-{FORMAT}.sql" in [path.name for path in SAVED]


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: path.stem)
def test_saved_journals_open_whole_and_their_runs_go_on(project, saved):
    """To save one: `python tests/durability/save_journal.py`."""
    everything.install(project)
    project.configure("limits: {keep_seconds: 36500d}")
    with closing(sqlite3.connect(journal_file(project))) as database:
        database.executescript(saved.read_text())
    runs = project.call("workflow_status")["runs"]
    assert sorted(each["status"] for each in runs) == ["cancelled", "succeeded", "waiting", "waiting"]
    for each in runs:
        assert project.receipts(each["run"])["first"]["status"] == "succeeded"
        reply = project.call("workflow_status", run=each["run"])
        if each["status"] != "cancelled":
            assert see_through(project, reply, everything.answer_for)["result"] == everything.RESULT


def test_a_journal_of_a_newer_format_is_refused_and_left_alone(project):
    with closing(sqlite3.connect(journal_file(project))) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = journal_file(project).read_bytes()
    assert "newer flowtool" in project.cli("status").stderr
    assert journal_file(project).read_bytes() == before
