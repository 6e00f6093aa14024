"""A run outlives `kill -9`, at any moment."""

import os
import random
import sqlite3
import threading
from collections import Counter
from contextlib import closing, suppress

import psutil

from flowtool.service.runs import reports
from flowtool.service.service import Service
from support import everything
from support.processes import GRANDCHILDREN, all_gone, is_alive, pids_in
from support.project import eventually
from support.wire import Wire

KILLS = int(os.environ.get("FLOWTOOL_TEST_KILLS", "20"))


def finished_steps(project, run):
    """From the journal, by a reader that carries nothing on."""

    async def read():
        service = Service(project.dir, project.env)
        try:
            receipts = reports.receipts(await service.runs.reader.replay(run))
            return [each["id"] for each in receipts if each["status"] == "succeeded"]
        finally:
            await service.close()

    return project.portal.call(read)


class Job:
    """One run, seen through however many servers."""

    def __init__(self, project, key):
        self.project, self.key = project, key
        self.run = None
        self.acknowledged = set()
        self.times_when_finished = {}
        project.write("effects", "")
        project.write("looks", "")

    def times(self):
        return Counter(self.project.read("effects").split() + self.project.read("looks").split())

    def carry_on(self, wire):
        reply = wire.call("workflow_start", workflow="everything", idempotency_key=self.key, wait=0)
        assert self.run in (None, reply["run"])
        self.run = reply["run"]
        while reply["status"] in ("running", "waiting"):
            if not reply.get("waiting"):
                reply = wire.call("workflow_status", run=self.run, wait=30)
                continue
            wait = reply["waiting"][0]
            assert (wait["id"], wait["kind"]) not in self.acknowledged
            reply = wire.call("workflow_answer", run=self.run, id=wait["id"], answer=everything.answer_for(wait))
            assert "run" in reply, reply
            if wait["kind"] != "interrupted":
                self.acknowledged.add((wait["id"], wait["kind"]))
        assert reply.get("result") == everything.RESULT, reply
        assert sorted(self.project.read("effects").split()) == everything.EFFECTS
        assert all(self.times()[step] == times for step, times in self.times_when_finished.items())

    def note_what_has_finished(self):
        for step in finished_steps(self.project, self.run) if self.run else ():
            self.times_when_finished.setdefault(step, self.times()[step])


def test_killed_at_random_moments_a_run_ends_as_an_undisturbed_one_does(project):
    everything.install(project)
    chance, decisions = random.Random(7), []

    def person(message):
        decisions.append(everything.decide(project, message))
        return decisions[-1]

    Job(project, "undisturbed").carry_on(wire := Wire(project, person))
    wire.kill()
    assert decisions == []
    job = Job(project, "0")
    for kill in range(KILLS):
        wire = Wire(project, person)
        with suppress(ConnectionError):
            wire.call("workflow_start", workflow="inner")  # refused, but the server is then warm
            threading.Timer(chance.uniform(0, 0.35), wire.process.kill).start()
            while True:
                job.carry_on(wire)
                job = Job(project, f"{kill} after {job.key}")
        wire.process.wait()
        job.note_what_has_finished()
    job.carry_on(wire := Wire(project, person))
    wire.kill()
    assert decisions
    eventually(lambda: not [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(project.dir)])


def killed_in(project, keys=""):
    """A run whose server died in the middle of its second step, and that step's processes."""
    project.write("tree.sh", f"[ -e pids ] && exec echo again\n{GRANDCHILDREN}")
    project.workflow(
        "job",
        f"""
        steps:
          - {{id: before, type: script, run: echo >> before}}
          - {{id: a, type: script, run: [bash, tree.sh], retry: 3, {keys}}}
        """,
    )
    wire = Wire(project)
    run = wire.call("workflow_start", workflow="job", wait=0)["run"]
    pids = pids_in(project)
    return wire, run, pids


def test_a_crashed_run_says_that_nothing_runs_it_and_then_waits_for_a_person(project):
    wire, run, pids = killed_in(project)
    wire.kill()
    assert "Nothing is running it" in project.cli_json("status", run)["next"]
    assert all(map(is_alive, pids))
    [wait] = project.call("workflow_status", run=run, wait=30)["waiting"]
    assert (wait["id"], wait["kind"]) == ("a", "interrupted")
    all_gone(pids)
    assert project.call("workflow_answer", run=run, answer={"action": "retry"})["error"]["code"] == "person_required"
    project.configure("policy: {unattended_answers: true}")
    assert project.cli_json("answer", run, "--value", '{"action": "fail"}')["error"]["code"] == "abandoned"
    assert project.receipts(run)["a"]["attempts"] == 1


def test_a_live_server_takes_over_unasked_and_repeats_only_the_idempotent_step_in_flight(project):
    wire, run, pids = killed_in(project, "idempotent: true")
    Wire(project)
    wire.kill()
    assert eventually(lambda: project.cli_json("status", run).get("result")) == "again"
    all_gone(pids)
    assert project.read("before") == "\n"


def test_a_killed_rollback_counts_as_having_undone_and_its_unmarked_process_is_ended(project):
    project.workflow(
        "job",
        """
        steps:
          - {id: make, type: script, run: touch made}
          - id: use
            type: script
            run: "[ -e pids ] && ls made"
            on_error: [{id: undo, type: script, run: "rm made; echo $$ > pids; exec env -i sleep 300"}]
        """,
    )
    wire = Wire(project)
    run = wire.call("workflow_start", workflow="job", wait=0)["run"]
    pids = pids_in(project, 1)
    wire.kill()
    assert project.cli_json("cancel", run)["status"] == "cancelled"
    all_gone(pids)
    assert project.call("workflow_start", workflow="job", reuse=run)["result"] == "made"


def test_a_run_whose_journal_is_damaged_ends_with_that_cause_when_it_is_cancelled(project):
    run = project.run("steps: [{id: q, type: ask, message: A}]")["run"]
    project.restart()
    with closing(sqlite3.connect(next(project.home.rglob("journal.db")))) as database, database:
        database.execute("UPDATE journal SET entries = x'7b' WHERE number = 2")
    reply = project.cli_json("cancel", run)
    assert (reply["status"], reply["error"]["code"]) == ("failed", "damaged_journal")
