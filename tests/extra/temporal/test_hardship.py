"""The store goes away, loses an object or damages one. Each is named, and nothing else is the worse for it."""

from contextlib import contextmanager
from functools import partial

import pytest

from support.people import consent
from support.project import eventually
from support.scripts import until_exists
from support.temporal import Relay, settled
from support.wire import Wire

QUICK = "steps: [{id: a, type: value, value: 1}]"
ASKS = "steps: [{id: a, type: script, run: echo a >> $WORLD/log}, {id: q, type: ask, message: Go on?}]"


@contextmanager
def moved_away(path):
    away = path.rename(path.with_name("away"))
    try:
        yield
    finally:
        away.rename(path)


@contextmanager
def damaged(path):
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    yield
    path.write_bytes(whole)


def names(reply, code, place):
    return (reply["error"]["code"], str(place) in reply["error"]["message"]) == (code, True)


@pytest.fixture(params=["s3", "folder"])
def outage(request, team):
    if request.param == "folder":
        share = request.getfixturevalue("share")
        yield lambda: moved_away(share)
    else:
        with Relay(team.store_address) as relay:
            team.env["AWS_ENDPOINT_URL"] = f"http://{relay.address}"
            yield relay.cut


def test_a_call_keeps_its_run_and_a_step_its_result_while_the_store_is_away(team, outage):
    worker, client = team.worker(), team.machine()
    script = f"echo a >> $WORLD/log; {until_exists('$WORLD/go')}; seq 9999"
    client.workflow("job", f"steps: [{{id: a, type: script, run: '{script}'}}]\nresult: ${{{{ size(steps.a.lines) }}}}")
    caller = client.spawn("run", "job")
    eventually(lambda: team.lines("log"))
    [run] = (each["run"] for each in client.call("workflow_status")["runs"])
    with outage():
        (team.world / "go").touch()
        status, start = client.session.start_call("workflow_status", run=run), client.session.start_call("job")
        assert (status.result()["status"], "artifact store" in status.result()["next"]) == ("running", True)
        assert start.result()["error"]["code"] == "store_unreachable"
        assert any(b"goes on once it is back" in line for line in caller.stderr)
        assert any(b"artifact store" in line for line in worker.stderr)
    assert (caller.stdout.read(), caller.wait(), team.lines("log")) == (b"9999\n", 0, ["a"])


def test_a_client_that_leaves_in_mid_call_cancels_nothing(team):
    team.worker()
    client = team.machine()
    client.workflow(
        "job", f"steps: [{{id: a, type: script, run: 'echo a >> $WORLD/log; {until_exists('$WORLD/go')}'}}]"
    )
    (wire := Wire(client)).send_call("job")
    eventually(lambda: team.lines("log"))
    wire.close_input()
    assert wire.process.wait(60) == 0
    (team.world / "go").touch()
    [run] = client.call("workflow_status")["runs"]
    assert (settled(client, run["run"])["status"], team.lines("log")) == ("succeeded", ["a"])


def test_a_deleted_output_is_named_and_a_retry_restores_it_from_the_worker_that_made_it(team, share):
    team.worker("--labels", "left"), team.worker("--labels", "right")
    client = team.machine()
    run = client.run(
        """
        steps:
          - {id: a, type: script, runs_on: left, run: 'echo a >> $WORLD/log; seq 9999'}
          - {id: q, type: ask, message: Go on?}
          - {id: b, type: script, runs_on: right, run: [tail, -1, "${{ steps.a.path }}"]}
        """
    )["run"]
    [output] = share.rglob("outputs/*")
    output.unlink()
    assert names(client.call("workflow_read", run=run, expr="steps.a.text"), "output_lost", output)
    assert names(client.call("workflow_answer", run=run, answer="yes"), "output_lost", output)
    assert client.call("workflow_control", run=run, action="retry")["result"] == "9999"
    assert team.lines("log") == ["a"]


def test_a_damaged_journal_is_named_hides_no_other_run_and_goes_on_once_restored(team, share):
    team.worker()
    client = team.machine()
    run, other = client.run(ASKS)["run"], client.run(QUICK)["run"]
    [folder] = share.rglob(run)

    def lists(machine, wanted):
        return wanted in [each["run"] for each in machine.call("workflow_status")["runs"]]

    for harm, place in [
        (damaged(folder / "header"), folder / "header"),
        (damaged(folder / "journal/2"), folder / "journal/2"),
        (moved_away(folder / "journal/2"), "page 2 is missing"),
    ]:
        with harm:
            newcomer = team.machine()
            assert names(newcomer.call("workflow_status", run=run), "damaged_journal", place)
            eventually(partial(lists, newcomer, other))
    assert newcomer.call("workflow_answer", run=run, answer="yes")["result"] == "yes"
    assert team.lines("log") == ["a"]


def test_damaged_state_grants_keys_and_schedules_are_named_and_stop_nothing_else(team, share):
    worker, client = team.worker(), team.machine()
    client.workflow("count", "steps: [{id: r, type: remember, values: {n: '${{ default(state.n, 0) + 1 }}'}}]")
    client.workflow("quick", QUICK)
    assert client.call("workflow_start", workflow="count", idempotency_key="k")["result"] == {"n": 1}
    consent(client, client.call("workflow_schedule", action="set", workflow="quick", cron="@yearly"), remember=True)
    [state], [key], [schedule], [grants] = map(share.rglob, ("state/*/*/1", "keys/*", "schedules/*/1", "grants/1"))
    for each in (state, schedule, grants):
        each.with_name(".DS_Store").touch()
    with damaged(state):
        assert names(client.call("count"), "damaged_journal", state)
    with damaged(key):
        assert names(client.call("workflow_start", workflow="count", idempotency_key="k"), "damaged_journal", key)
    with damaged(grants):
        assert names(client.cli_json("trust", "--list"), "damaged_journal", grants)
    schedule.with_name("2").write_text("[]")
    assert any(str(schedule.with_name("2")).encode() in line for line in worker.stderr)
    assert [each["id"] for each in client.call("workflow_schedule", action="list")["schedules"]] == ["quick"]
    assert client.call("count")["result"] == {"n": 2}


def test_a_step_that_no_worker_can_prepare_for_fails_with_the_reason(team):
    team.worker("--labels", "left"), team.worker("--labels", "right")
    error = team.machine().error(
        """
        env: {D: "${{ run.dir }}"}
        steps:
          - {id: a, type: script, runs_on: left, run: ln -s nowhere "$D/x"}
          - {id: b, type: script, runs_on: right, run: mkdir "$D/x"}
          - {id: c, type: script, runs_on: left, run: 'true'}
        """
    )
    assert (error["step"], error["code"], "scratch folder" in error["message"]) == ("c", "storage", True)


def test_a_worker_with_another_store_says_so_and_so_does_the_run(team, share, tmp_path):
    team.settings["lost_after"] = 2
    client = team.machine()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    team.artifacts = str(elsewhere)
    wrong = team.worker()
    client.workflow("job", QUICK)
    run = client.call("workflow_start", workflow="job", wait=0)["run"]
    assert any(f"{run}: it is not in {elsewhere}".encode() in line for line in wrong.stderr)
    eventually(lambda: str(share) in client.call("workflow_status", run=run, wait=0.2)["next"])
    wrong.terminate()
    team.artifacts = str(share)
    team.worker()
    assert settled(client, run)["result"] == 1


def test_a_step_that_prints_without_end_leaves_only_its_latest_lines_in_the_store(team, share):
    team.worker()
    client = team.machine()
    client.workflow("job", "steps: [{id: a, type: script, run: 'while echo line; do sleep 0.05; done'}]")
    run = client.call("workflow_start", workflow="job", wait=0)["run"]
    first = eventually(lambda: min((each for each in share.rglob("live/*") if each.name.isdecimal()), default=None))
    eventually(lambda: not first.exists(), 60)
    client.call("workflow_control", run=run, action="cancel")
    assert settled(client, run)["status"] == "cancelled"
