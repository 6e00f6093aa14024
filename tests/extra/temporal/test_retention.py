"""The store stays within its limits, whichever workers come and go."""

import os
import time

from support.project import REPOSITORY, eventually
from support.temporal import settled


def runs_in(share):
    return {each.name for each in share.glob("*/*/runs/*")}


def sweeping_worker(team, limits):
    machine = team.machine()
    machine.configure(f"limits: {{keep_at_least_seconds: 0, {limits}}}")
    return team.worker(machine=machine)


def test_an_old_run_leaves_nothing_behind_and_frees_its_key(team, share):
    team.worker()
    first, second = team.machine(), team.machine()
    for each in (first, second):
        each.workflow("job", "steps: [{id: a, type: script, run: 'seq 9999; false'}]")
    old = first.call("workflow_start", workflow="job", idempotency_key="k")["run"]
    assert second.call("workflow_status", run=old)["status"] == "failed"
    sweeper = sweeping_worker(team, "keep_seconds: 1")
    eventually(lambda: not runs_in(share) and not any(path.is_file() for path in share.rglob("*")))
    sweeper.terminate()
    sweeper.wait()
    assert team.machine().call("workflow_status", run=old)["error"]["code"] == "unknown_run"
    new = first.call("workflow_start", workflow="job", idempotency_key="k", wait=0)["run"]
    assert (new != old, settled(second, new)["status"]) == (True, "failed")
    assert second.call("workflow_control", run=old, action="retry")["error"]["code"] == "unknown_run"


def test_a_new_worker_counts_outputs_and_removes_what_was_never_begun_but_no_run_that_waits(team, share):
    worker, client = team.worker(), team.machine()
    large = "{id: a, type: script, run: seq 99999}"
    waiting = client.run(f"steps: [{large}, {{id: q, type: ask, message: Go on?}}]")["run"]
    _, newer = (client.run(f"steps: [{large}]")["run"] for _ in range(2))
    worker.terminate()
    [root] = share.glob("*/*")
    (root / "runs/neverran").mkdir()
    (root / "ledger/neverran.0").touch()
    for entry in (root / "ledger/neverran.0", root / f"ledger/{waiting}.0"):
        os.utime(entry, (time.time() - 86_400,) * 2)
    sweeping_worker(team, "keep_bytes: 1000000")
    eventually(lambda: runs_in(share) == {waiting, newer})
    assert client.call("workflow_answer", run=waiting, answer="yes")["result"] == "yes"


def test_a_worker_whose_clock_is_ahead_removes_no_run_that_is_only_starting(team, share):
    team.worker()
    team.machine().run("steps: [{id: q, type: ask, message: Go on?}]")
    [root] = share.glob("*/*")
    for name in ("starting", "neverran"):
        (root / "runs" / name).mkdir()
        (root / "ledger" / f"{name}.0").touch()
    os.utime(root / "ledger/neverran.0", (time.time() - 86_400,) * 2)
    (clock := team.world / "clock").write_text(repr(time.time() + 100 * 86_400))
    team.worker(PYTHONPATH=str(REPOSITORY / "tests/schedules/clock"), TEST_CLOCK_FILE=str(clock))
    eventually(lambda: "neverran" not in runs_in(share))
    assert "starting" in runs_in(share)
