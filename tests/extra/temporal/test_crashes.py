"""Whatever is killed in mid-run, the result is the same and no side effect is repeated."""

import signal

import psutil
import pytest

from support.processes import all_gone
from support.project import eventually
from support.scripts import until_exists
from support.wire import Wire

JOB = f"""
    steps:
      - {{id: first, type: script, run: 'echo first >> $WORLD/effects; seq 5000'}}
      - id: middle
        type: script
        idempotent: %s
        run: echo $MACHINE >> $WORLD/middle; {until_exists("$WORLD/go")}; echo 7
      - id: each
        type: script
        for_each: [a, b, c]
        args: ["${{{{ item }}}}"]
        run: echo $1 >> $WORLD/effects; echo $1
    result: ${{{{ [size(steps.first.lines), steps.middle.text, steps.each.data] }}}}
"""
RESULT = [5000, "7", ["a", "b", "c"]]


def in_mid_run(team, *, idempotent):
    """Two workers; the one that is at the middle step comes first."""
    team.settings["lost_after"] = 3
    workers = {each.machine.env["MACHINE"]: each for each in (team.worker(), team.worker())}
    client = team.machine()
    client.configure("policy: {unattended_answers: true}")
    client.workflow("job", JOB % str(idempotent).lower())
    wire = Wire(client)
    run = wire.call("workflow_start", workflow="job", wait=0)["run"]
    [busy] = eventually(lambda: team.lines("middle"))
    wire.kill()
    return client, run, workers.pop(busy), *workers.values()


def settled(client, run):
    def look():
        return (reply := client.call("workflow_status", run=run, wait=1))["status"] != "running" and reply

    return eventually(look, 90)


def finish(team, client, run):
    (team.world / "go").touch()
    assert settled(client, run).get("result") == RESULT
    assert team.lines("effects") == ["first", "a", "b", "c"]


def kill(process):
    """As when its machine goes down."""
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    for child in children:
        if child.is_running():
            child.kill()


@pytest.mark.parametrize("victim", ["the busy worker", "the other worker", "only the MCP server"])
def test_a_run_outlives(team, victim):
    client, run, busy, other = in_mid_run(team, idempotent=victim == "the busy worker")
    if "worker" in victim:
        kill(busy if "busy" in victim else other)
    finish(team, client, run)
    assert len(team.lines("middle")) == (2 if "busy" in victim else 1)


def test_a_step_that_is_not_safe_to_repeat_waits_for_a_person_when_its_worker_is_lost(team):
    client, run, busy, _ = in_mid_run(team, idempotent=False)
    kill(busy)
    [wait] = settled(client, run)["waiting"]
    assert (wait["id"], wait["kind"], wait["person"]) == ("middle", "interrupted", True)
    client.cli("answer", run, "--value", '{"action": "accept", "output": "7"}')
    finish(team, client, run)
    assert len(team.lines("middle")) == 1


def test_a_worker_that_is_told_to_stop_finishes_its_step_first(team):
    client, run, busy, _ = in_mid_run(team, idempotent=False)
    busy.send_signal(signal.SIGTERM)
    finish(team, client, run)
    assert (busy.wait(30), len(team.lines("middle"))) == (0, 1)


def test_a_second_signal_ends_the_workers_steps(team):
    client, run, busy, _ = in_mid_run(team, idempotent=False)
    steps = [each.pid for each in psutil.Process(busy.pid).children()]
    busy.send_signal(signal.SIGTERM)
    busy.send_signal(signal.SIGINT)
    busy.wait(30)
    all_gone(steps)
    assert [each["kind"] for each in settled(client, run)["waiting"]] == ["interrupted"]


@pytest.mark.parametrize("ends_meanwhile", [False, True], ids=["the step outlasts it", "the step ends meanwhile"])
def test_a_run_outlives_temporal_itself(own_team, ends_meanwhile):
    team = own_team
    team.start("s3")
    temporal = team.start("temporal")
    client, run, *_ = in_mid_run(team, idempotent=False)
    kill(temporal)
    if ends_meanwhile:
        (team.world / "go").touch()
    eventually(lambda: "Temporal at" in client.call("workflow_status", run=run, wait=4)["next"])
    team.start("temporal")
    if not ends_meanwhile:
        assert client.call("workflow_status", run=run, wait=8)["status"] == "running"
    finish(team, client, run)
    assert len(team.lines("middle")) == 1


def test_a_step_that_ends_while_the_store_is_down_is_not_lost(own_team):
    team = own_team
    store = team.start("s3")
    team.start("temporal")
    client, run, busy, _ = in_mid_run(team, idempotent=False)
    [server] = psutil.Process(store.pid).children()
    server.suspend()
    try:
        (team.world / "go").touch()
        assert any(b"artifact store" in line for line in busy.stderr)
    finally:
        server.resume()
    finish(team, client, run)
    assert len(team.lines("middle")) == 1
