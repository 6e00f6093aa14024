"""Workers and clients that share no disk."""

from concurrent.futures import ThreadPoolExecutor

from support.people import consent
from support.project import eventually
from support.temporal import settled


def test_a_200_mb_output_made_on_one_worker_is_read_on_another(team):
    team.worker("--labels", "left"), team.worker("--labels", "right,linux")
    made, read = team.machine().result(
        """
        steps:
          - id: make
            type: script
            runs_on: left
            run: head -c 200000000 /dev/urandom | tee made; echo $MACHINE $(cksum < made) >&2; rm made
          - id: read
            type: script
            runs_on: right
            run: echo $MACHINE $(cksum < "$1")
            args: ["${{ steps.make.path }}"]
        result: ${{ [steps.make.stderr.trim().split(' '), steps.read.text.split(' ')] }}
        """
    )
    assert (made[0], read[0]) == ("machine1", "machine2")
    assert made[1:] == read[1:] == [made[1], "200000000"]


def test_a_run_says_which_worker_it_waits_for_and_goes_on_when_one_comes(team):
    client = team.machine()
    client.workflow("child", "steps: [{id: where, type: script, run: echo $MACHINE}]")
    client.workflow(
        "job", "steps: [{id: g, type: group, runs_on: gpu, steps: [{id: c, type: workflow, workflow: child}]}]"
    )
    reply = client.call("workflow_start", workflow="job", wait=0)
    assert (reply["status"], f"queue `{team.queue}`" in reply["next"]) == ("running", True)
    team.worker()
    eventually(lambda: "the label `gpu`" in client.call("workflow_status", run=reply["run"])["next"])
    assert "flowtool worker --labels gpu" in client.cli("status", reply["run"]).stderr
    other = client.call("workflow_start", workflow="job", wait=0.5)["run"]
    assert client.call("workflow_control", run=other, action="cancel")["status"] == "cancelled"
    team.worker("--labels", "gpu")
    assert settled(client, reply["run"])["result"] == "machine3"


def test_scratch_files_secrets_and_the_workflows_folder_follow_a_run_between_workers(team):
    team.worker("--labels", "left", DB="only-on-the-left")
    right = team.worker("--labels", "right").machine
    client = team.machine()
    reply = client.run(
        """
        env: {D: "${{ run.dir }}"}
        steps:
          - id: a
            type: script
            runs_on: left
            env: {S: "${{ secrets.DB }}"}
            run: cd "$D"; mkdir -p 'a b' empty old/x swap; echo 'echo tool' > 'a b/é'; chmod +x a*/*; touch gone old/x/y; echo $S
          - id: b
            type: script
            runs_on: right
            run: cd "$D"; a*/*; rm -r gone old swap; touch empty/new swap; echo $1 | tee $WORLD/got; echo "$2"
            args: ["${{ steps.a.text }}", "${{ workflow.dir }}"]
          - {id: c, type: script, runs_on: left, run: 'cd "$D"; find . -type f -o -name old | sort'}
        result: ${{ steps.b.lines + steps.c.lines }}
        """
    )
    assert reply["result"] == ["tool", "***", str(right.dir / "workflows"), "./a b/é", "./empty/new", "./swap"]
    assert team.lines("got") == ["only-on-the-left"]
    assert client.call("workflow_read", run=reply["run"], expr="steps.a.text")["value"] == "***"


def test_any_machine_lists_answers_retries_and_reuses_a_run_that_another_started(team):
    text = """
        steps:
          - {id: a, type: script, run: 'echo a >> $WORLD/log; seq 9999'}
          - {id: q, type: ask, message: Which?}
          - {id: b, type: script, run: '[ -e $WORLD/fixed ]; wc -l < "$1"', args: ["${{ steps.a.path }}"]}
    """
    team.worker()
    first, second, third = (team.machine() for _ in range(3))
    for each in (first, second, third):
        each.workflow("job", text)
    run = first.call("workflow_start", workflow="job", idempotency_key="k")["run"]
    assert third.call("workflow_start", workflow="job", idempotency_key="k")["run"] == run
    eventually(lambda: [each["run"] for each in second.cli_json("status", "--status", "waiting")["runs"]] == [run])
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda each: each.call("workflow_answer", run=run, id="q", answer="x"), [first, third]))
    assert sorted(each["error"]["code"] for each in replies) == ["exit_code", "too_late"]
    (team.world / "fixed").touch()
    assert team.machine().call("workflow_read", run=run, expr="size(steps.a.lines)")["value"] == 9999
    assert second.cli_json("run", "job", "--reuse", run)["result"] == "9999"
    assert second.cli_json("retry", run)["result"] == "9999"
    assert first.call("workflow_status", run=run)["status"] == "succeeded"
    assert team.lines("log") == ["a"]


def test_state_grants_and_schedules_are_the_teams(team):
    count = "steps: [{id: r, type: remember, values: {n: '${{ default(state.n, 0) + 1 }}'}}]"
    first, second = team.machine(), team.machine()
    for each in (first, second, team.worker().machine, team.worker().machine):
        each.workflow("count", count)
    assert [each.call("count")["result"] for each in (first, second)] == [{"n": 1}, {"n": 2}]

    assert team.machine().cli_json("state", "count")["state"] == {"n": 2}

    def start(machine):
        draft = machine.call("workflow_compose", definition="steps: [{id: a, type: script, run: echo hi}]")["draft"]
        return machine.call("workflow_start", draft=draft)

    assert consent(first, start(first), remember=True)[0]["result"] == "hi"
    assert [each["power"] for each in second.cli_json("trust", "--list")["grants"]] == ["script"]

    goal = {"check": "result.n > 0", "state": {"n": 0}}
    consent(first, first.call("workflow_schedule", action="set", workflow="count", cron="* * * * * *", goal=goal))
    first.restart()
    eventually(lambda: second.call("workflow_schedule", action="get", id="count")["status"] == "met", 90)
    assert len(second.call("workflow_schedule", action="get", id="count")["history"]) == 1


def test_signals_sent_with_no_worker_all_arrive(team):
    worker, client = team.worker(), team.machine()
    run = client.run("steps: [{id: a, type: signal, name: event, for_each: [1, 2], concurrency: 1}]")["run"]
    worker.terminate()
    worker.wait()
    calls = [client.session.start_call("workflow_answer", run=run, id="event", answer=each) for each in "xy"]
    assert [each.result()["status"] for each in calls] == ["waiting"] * 2
    team.worker()
    assert sorted(eventually(lambda: client.call("workflow_status", run=run, wait=1).get("result"), 60)) == ["x", "y"]


def test_a_batch_that_is_refused_for_its_key_stores_no_run(team, share):
    client = team.machine()
    client.workflow("job", "steps: [{id: a, type: value, value: 1}]")
    run = client.call("workflow_start", workflow="job", idempotency_key="k", wait=0)["run"]
    refused = client.call("workflow_start", workflow="job", idempotency_key="k", batch=[{}, {}])
    assert (refused["error"]["code"], [each.name for each in share.glob("*/*/runs/*")]) == ("key_reused", [run])


def test_a_shared_folder_serves_as_the_store(team, share):
    team.worker("--labels", "left"), team.worker("--labels", "right")
    text = """
        steps:
          - {id: a, type: script, runs_on: left, run: seq 99999}
          - {id: b, type: script, runs_on: right, run: [tail, -1, "${{ steps.a.path }}"]}
          - {id: r, type: remember, values: {last: "${{ steps.b.text }}"}}
    """
    assert team.machine().result(text) == {"last": "99999"}
