"""Each tick fires once, whatever becomes of the workers and the clocks."""

from datetime import datetime

from support.project import eventually

NOTHING = "steps: [{id: nothing, type: value, value: 1}]"
HELD = """
    steps:
      - id: hold
        type: script
        idempotent: true
        run: echo $PPID >> workers; until [ -e go ]; do sleep 0.02; done
"""


def start_workers(project, count):
    workers = [project.spawn("worker") for _ in range(count)]
    for worker in workers:
        assert b"Carrying on" in worker.stderr.readline()
    return {worker.pid: worker for worker in workers}


def is_idle(person, clock):
    return all(
        datetime.fromisoformat(each["next_runs"][0]).timestamp() > clock.now
        and each.get("last", {}).get("status") != "running"
        for each in person("list")["schedules"]
        if each["status"] == "active"
    )


def fired(person, name):
    history = person("get", id=name)["history"]
    assert [each["run"] for each in history] == [each["run"] for each in person("runs", workflow=name)]
    assert {each["status"] for each in history} == {"succeeded"}
    return [each["at"][5:] for each in reversed(history)]


def test_three_workers_fire_each_tick_once_across_a_kill_and_both_clock_changes(project, clock, person):
    project.configure("{notify: tell, limits: {keep_seconds: 365d}}")
    for name, text in {"nightly": HELD, "hourly": NOTHING, "tell": NOTHING}.items():
        project.workflow(name, text)
    clock.set("2027-03-28T01:00:00+01:00")
    person("set", workflow="nightly", cron="30 2 28,31 3,10 *", timezone="Europe/Berlin")
    person("set", workflow="hourly", cron="30 * * * *", timezone="Europe/Berlin")
    workers = start_workers(project, 3)

    def pass_half_hours(count):
        for _ in range(count):
            clock.advance(1800)
            eventually(lambda: is_idle(person, clock))

    pass_half_hours(1)
    clock.advance(1800)  # 02:00 has become 03:00, so there is no 02:30
    workers[int(eventually(lambda: project.read("workers")))].kill()
    eventually(lambda: len(set(project.read("workers").split())) == 2)
    project.write("go", "")
    pass_half_hours(2)
    assert fired(person, "nightly") == ["03-28T03:00:00+02:00"]
    assert fired(person, "hourly") == ["03-28T01:30:00+01:00", "03-28T03:30:00+02:00"]

    workers |= start_workers(project, 1)
    for name in ("nightly", "hourly"):
        person("pause", id=name)
    clock.set("2027-10-31T02:00:00+02:00")  # 03:00 will become 02:00, so 02:30 comes twice
    for name in ("nightly", "hourly"):
        person("resume", id=name)
    pass_half_hours(4)
    assert fired(person, "nightly")[1:] == ["10-31T02:30:00+02:00"]
    assert fired(person, "hourly")[2:] == ["10-31T02:30:00+02:00", "10-31T02:30:00+01:00"]
    eventually(lambda: len(person("runs", workflow="tell")) >= 6)
    assert len(person("runs", workflow="tell")) == 6


def test_missed_ticks_become_one(project, clock, person, tick):
    project.workflow("job", NOTHING)
    person("set", workflow="job", cron="* * * * *", timezone="UTC")
    clock.advance(7200)
    eventually(lambda: project.call("workflow_schedule", action="get", id="job")["runs"])
    eventually(lambda: is_idle(person, clock))
    assert fired(person, "job") == ["06-01T08:01:00+00:00"]
    assert person("get", id="job")["next_runs"][0] == "2027-06-01T10:01:00+00:00"


def test_a_tick_is_skipped_while_the_last_run_goes_on(project, person, tick):
    project.workflow("job", "steps: [{id: go, type: signal, name: go}]")
    person("set", workflow="job", cron="* * * * *")
    run = tick("job", until=lambda now: "skipped until" in now["next"])["history"][0]["run"]
    assert tick("job", until=lambda now: now.get("skipped"))["runs"] == 1
    project.call("workflow_answer", run=run, id="go", answer=1)
    assert tick("job", until=lambda now: now["runs"] == 2)["history"][1]["status"] == "succeeded"


def test_each_tick_runs_the_file_as_it_then_is_with_the_schedules_inputs(project, person, tick):
    project.workflow("job", "{inputs: {n: integer}, steps: [{id: a, type: value, value: '${{ inputs.n }}'}]}")
    person("set", workflow="job", cron="@daily", inputs={"n": 4})
    project.workflow("job", "{inputs: {n: integer}, steps: [{id: a, type: value, value: '${{ inputs.n * 2 }}'}]}")
    assert project.call("workflow_status", run=tick("job")["history"][0]["run"])["result"] == 8


def test_a_schedule_that_keeps_failing_pauses_itself_and_says_why(project, person, tick):
    failing = "steps: [{id: fetch, type: stop, error: the feed is down}]"
    project.workflow("job", failing)
    person("set", workflow="job", cron="* * * * *")
    assert tick("job")["failures"] == 1
    project.workflow("job", NOTHING)
    assert "failures" not in tick("job")
    project.workflow("job", "steps: [{id: a, type: valeu}]")
    assert "workflows/job.yaml:1" in tick("job")["history"][0]["reason"]
    project.workflow("job", failing)
    assert [tick("job")["status"] for _ in range(4)] == ["active", "active", "active", "paused"]
    reason = person("get", id="job")["reason"]
    assert reason["code"] == "failing"
    assert "5 times in a row. The last: step fetch: the feed is down" in reason["message"]
    assert "failures" not in person("resume", id="job")
