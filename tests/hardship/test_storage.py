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


def test_an_output_that_fills_the_disk_gives_its_room_back(project, serve):
    project.workflow("big", "steps: [{id: a, type: script, run: [head, -c, 9000000, /dev/zero]}]")
    wire = serve(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000)))
    assert wire.call("big")["error"]["code"] == "disk_full"
    assert list(project.home.rglob("outputs/*")) == []


def test_a_read_only_state_folder_is_named_and_timers_ring_once_it_is_mended(project, waiting, serve):
    project.workflow("naps", "steps: [{id: a, type: sleep, duration: 0.5}, {id: b, type: script, run: touch woke}]")
    project.call("workflow_start", workflow="naps", wait=0.1)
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
