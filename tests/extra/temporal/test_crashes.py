"""Whatever is killed in mid-run, the result is the same and no side effect is repeated."""

import signal

import psutil
import pytest
from temporalio.api.enums.v1 import EventType

from support.processes import all_gone
from support.project import eventually
from support.scripts import until_exists
from support.temporal import Relay, settled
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
def test_a_run_outlives_temporal_itself(team, start_temporal, ends_meanwhile):
    temporal = start_temporal()
    client, run, *_ = in_mid_run(team, idempotent=False)
    kill(temporal)
    if ends_meanwhile:
        (team.world / "go").touch()
    eventually(lambda: "Temporal at" in client.call("workflow_status", run=run, wait=4)["next"])
    start_temporal()
    if not ends_meanwhile:
        assert client.call("workflow_status", run=run, wait=8)["status"] == "running"
    finish(team, client, run)
    assert len(team.lines("middle")) == 1


def test_a_run_whose_workflow_was_terminated_goes_on_with_the_step_in_flight(team):
    client, run, *_ = in_mid_run(team, idempotent=False)
    team.terminate(run)

    def has_a_new_workflow_with_the_step():
        kinds = {EventType.Name(event.event_type) for event in team.histories(run)[-1].events}
        return "EVENT_TYPE_ACTIVITY_TASK_SCHEDULED" in kinds and "EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED" not in kinds

    eventually(has_a_new_workflow_with_the_step)
    finish(team, client, run)
    assert len(team.lines("middle")) == 1


def test_a_worker_is_not_taken_for_lost_while_the_store_takes_no_writes(team):
    team.settings["lost_after"] = 6
    client = team.machine()
    client.workflow("job", JOB % "false")
    with Relay(team.address) as to_temporal, Relay(team.store_address) as to_store:
        team.env["AWS_ENDPOINT_URL"] = f"http://{to_store.address}"
        busy = team.machine()
        busy.temporal["address"] = to_temporal.address
        busy.configure("")
        team.worker(machine=busy)
        run = client.call("workflow_start", workflow="job", wait=0)["run"]
        eventually(lambda: team.lines("middle"))
        with to_temporal.cut():
            with to_store.cut(b"PUT /"):
                assert any(b"PUT" in line for line in team.worker().stderr)
            finish(team, client, run)
    assert len(team.lines("middle")) == 1


def test_what_a_lost_worker_half_wrote_gives_way_to_the_repeated_steps_file(team):
    team.settings["lost_after"] = 2
    lost, client = team.worker("--labels", "left"), team.machine()
    client.workflow(
        "job",
        """
        env: {D: "${{ run.dir }}"}
        steps:
          - id: a
            type: script
            idempotent: true
            run: echo $MACHINE > "$D/made"; echo a >> $WORLD/log; [ $MACHINE != machine1 ] || sleep 300
          - {id: b, type: script, runs_on: left, run: cat "$D/made"}
        """,
    )
    run = client.call("workflow_start", workflow="job", wait=0)["run"]
    eventually(lambda: team.lines("log"))
    kill(lost)
    team.worker()
    eventually(lambda: len(team.lines("log")) == 2, 60)
    team.worker("--labels", "left", machine=lost.machine)
    assert settled(client, run)["result"] == "machine3"


def with_own_step_type(machine):
    machine.write("site/own.py", "from flowtool_steps.value import Value as Own")
    machine.write("site/own-1.dist-info/METADATA", "Name: own\nVersion: 1")
    machine.write("site/own-1.dist-info/entry_points.txt", "[flowtool.steps]\nown = own:Own")
    machine.env["PYTHONPATH"] = str(machine.dir / "site")
    return machine


def test_a_run_that_its_worker_cannot_build_fails_with_the_reason_and_a_retry_repeats_no_step_unasked(team):
    team.settings["lost_after"] = 2
    able, client = team.worker(machine=with_own_step_type(team.machine())), with_own_step_type(team.machine())
    steps = "{id: a, type: script, run: 'echo a >> $WORLD/log; sleep 300'}, {id: b, type: own, value: 1}"
    client.workflow("job", f"steps: [{steps}]")
    wire = Wire(client)
    run = wire.call("workflow_start", workflow="job", wait=0)["run"]
    eventually(lambda: team.lines("log"))
    kill(able)
    unable = team.worker()
    reply = settled(wire, run)
    assert (reply["status"], "`own`" in reply["error"]["message"]) == ("failed", True), reply
    unable.terminate()
    unable.wait()
    team.worker(machine=able.machine)
    wire.call("workflow_control", run=run, action="retry")
    eventually(lambda: wire.call("workflow_status", run=run, wait=1)["status"] == "waiting", 60)
    assert ([each["kind"] for each in settled(wire, run)["waiting"]], team.lines("log")) == (["interrupted"], ["a"])
