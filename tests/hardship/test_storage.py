"""The state folder is full, read-only, damaged or gone."""

import ctypes
import os
import resource
import shutil
import sqlite3
from contextlib import closing

import psutil
import pytest

from support.project import eventually
from support.scripts import until_exists

ASKS = """
    steps:
      - {id: a, type: script, run: 'echo >> ran; seq 9999'}
      - {id: q, type: ask, message: Go on?}
      - {id: b, type: value, value: "${{ size(steps.a.lines) }}"}
"""
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


@pytest.fixture
def waiting(project):
    """A run that waits, with an output in a file, and no server."""
    project.workflow("asks", ASKS)
    project.workflow("quick", "steps: [{id: a, type: value, value: 1}]")
    run = project.call("asks")["run"]
    project.restart()
    return run


def journal(project):
    return next(project.home.rglob("journal.db"))


def obey_permissions():
    """Even as root."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) == 0


def set_writable(folder, is_writable):
    for path in (folder, *folder.rglob("*")):
        mode = path.stat().st_mode
        path.chmod(mode | 0o200 if is_writable else mode & ~0o222)


def test_a_full_disk_refuses_starts_and_answers_and_the_same_server_goes_on_once_there_is_room(project, waiting, serve):
    wire = serve()
    assert wire.call("quick")["result"] == 1
    server = psutil.Process(wire.process.pid)
    server.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    for reply in (wire.call("asks"), wire.call("workflow_answer", run=waiting, answer="yes")):
        assert "journal" in reply["error"]["message"]
    assert wire.call("workflow_status", run=waiting)["status"] == "waiting"
    server.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert wire.call("workflow_answer", run=waiting, answer="yes")["result"] == 9999
    assert project.read("ran") == "\n"


def test_an_output_that_fills_the_disk_fails_its_step_and_gives_its_room_back(project, nest, serve):
    nest.write("steps: [{id: a, type: script, run: [head, -c, 9000000, /dev/zero]}]")
    wire = serve(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000)))
    reply = wire.call("outer")
    assert "File too large" in nest.error(reply)
    assert sum(path.stat().st_size for path in project.home.rglob("outputs/*")) < 100_000
    wire.kill()
    assert {each["error"]["code"] for each in project.receipts(reply["run"]).values() if "error" in each} == {
        "disk_full"
    }


def test_when_the_journal_cannot_grow_the_run_stays_as_last_committed(project, nest, serve):
    nest.write(
        f"""
        steps:
          - {{id: a, type: script, idempotent: true, run: 'touch began; {until_exists("go")}'}}
          - {{id: b, type: script, run: echo b | tee -a log}}
        """
    )
    wire = serve()
    run = wire.call("workflow_start", workflow="outer", wait=0)["run"]
    eventually((project.dir / "began").exists)
    psutil.Process(wire.process.pid).rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    project.write("go", "")
    assert "journal" in wire.call("workflow_status", run=run, wait=30)["error"]["message"]
    assert project.read("log") == ""
    wire.kill()
    assert nest.result(project.call("workflow_status", run=run, wait=30)) == "b"
    assert project.read("log") == "b\n"


def test_a_read_only_state_folder_is_named_and_timers_ring_once_it_is_mended(project, waiting, serve, jump):
    project.workflow("naps", "steps: [{id: a, type: sleep, duration: 1h}, {id: b, type: script, run: touch woke}]")
    jump(-3600)  # so that it is due for the next process, and not for this one
    run = project.call("workflow_start", workflow="naps", wait=0)["run"]
    eventually(lambda: "wake_at" in project.call("workflow_status", run=run))
    project.restart()
    state = journal(project).parent
    set_writable(state, False)
    wire = serve(obey_permissions)
    error = wire.call("quick")["error"]
    assert (error["code"], str(state) in error["message"]) == ("storage", True)
    assert str(state).encode() in wire.process.stderr.readline()
    set_writable(state, True)
    eventually((project.dir / "woke").exists)
    assert wire.call("workflow_answer", run=waiting, answer="yes")["result"] == 9999


@pytest.mark.parametrize("kept_bytes", [0, 100, 4096])
def test_a_damaged_journal_file_is_left_as_it_is_and_the_error_says_what_to_do(project, waiting, kept_bytes):
    path = journal(project)
    with closing(sqlite3.connect(path)) as database:  # a sweep that was still going may have left pages in the log
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    whole = path.read_bytes()
    path.write_bytes(damaged := whole[:kept_bytes].ljust(len(whole), b"?"))
    for reply in (project.call("quick"), project.call("workflow_status", run=waiting)):
        assert reply["error"]["code"] == "damaged_journal"
        assert str(path) in reply["error"]["message"]
        assert "move it away" in reply["error"]["message"]
    assert "quick" in project.session.tools()
    project.restart()
    assert path.read_bytes() == damaged
    path.rename(project.dir / "damaged.db")
    assert project.call("quick")["result"] == 1


@pytest.mark.parametrize("harm", ["UPDATE definitions SET sources = x'7b'", "DELETE FROM definitions"])
def test_a_run_whose_stored_workflow_is_damaged_fails_with_that_cause(project, waiting, harm):
    with closing(sqlite3.connect(journal(project))) as database, database:
        database.execute(harm)
    assert project.call("workflow_answer", run=waiting, answer="yes")["error"]["code"] == "damaged_journal"
    assert project.call("quick")["result"] == 1


@pytest.mark.parametrize("is_replaced", [False, True])
def test_nothing_is_acknowledged_into_a_journal_that_was_deleted(project, waiting, is_replaced):
    assert project.call("quick")["result"] == 1
    shutil.rmtree(journal(project).parent)
    if is_replaced:
        with project.in_process() as other:
            assert other.call("quick")["result"] == 1
    for reply in (project.call("asks"), project.call("workflow_answer", run=waiting, answer="yes")):
        assert "deleted or replaced" in reply["error"]["message"]
    assert project.read("ran") == "\n"


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 10)], ids=["deleted", "cut short"])
def test_a_lost_output_is_named_and_a_retry_asks_before_it_repeats_the_step(project, waiting, harm):
    [output] = project.home.rglob("outputs/*")
    output.chmod(0o600)
    harm(output)
    error = project.call("workflow_answer", run=waiting, answer="yes")["error"]
    assert (error["code"], error["step"], str(output) in error["message"]) == ("output_lost", "b", True)
    assert project.call("workflow_read", run=waiting, expr="steps.a.text")["error"]["code"] == "output_lost"
    [wait] = project.call("workflow_control", run=waiting, action="retry")["waiting"]
    assert (wait["id"], wait["kind"], project.read("ran")) == ("a", "interrupted", "\n")
