"""Setting, reading and steering schedules, through the tool and the CLI."""

import json

import pytest

from flowtool.service import schedules

GREET = """
    inputs: {name: {type: string, default: you}, times: {type: integer, default: 1}}
    steps: [{id: say, type: value, value: "hello ${{ inputs.name }}"}]
"""


@pytest.fixture
def schedule(project, clock):
    project.configure("policy: {grant: [schedule]}")
    project.workflow("greet", GREET)
    return lambda action, **arguments: project.call("workflow_schedule", action=action, **arguments)


def approve(project, run):
    project.configure("policy: {unattended_answers: true}")
    return project.cli_json("answer", run, "--approve")


def test_several_cadences_merge_into_the_next_times_in_their_zone(schedule):
    reply = schedule("set", workflow="greet", cron=["0 9 * * MON-FRI", "0  9,17 * * wed"], timezone="asia/tokyo")
    assert (reply["id"], reply["status"], reply["timezone"]) == ("greet", "active", "Asia/Tokyo")
    days = ["02T09", "02T17", "03T09", "04T09", "07T09"]
    assert reply["next_runs"] == [f"2027-06-{day}:00:00+09:00" for day in days]


def test_the_zone_is_the_machines_unless_one_is_given(project, schedule):
    project.env["TZ"] = "America/Lima"
    assert schedule("set", workflow="greet", cron="@daily")["next_runs"][0] == "2027-06-02T00:00:00-05:00"


SPRING, AUTUMN = "2027-03-28T01:20:00+01:00", "2027-10-31T01:20:00+02:00"


@pytest.mark.parametrize(
    ("now", "cron", "expected"),
    [
        (SPRING, "30 2 * * *", ["28T03:00:00+02:00", "29T02:30:00+02:00"]),
        (SPRING, "15 30 2 * * *", ["28T03:00:15+02:00", "29T02:30:15+02:00"]),
        (SPRING, "*/30 2 * * *", ["28T03:00:00+02:00", "29T02:00:00+02:00"]),
        (SPRING, "30 * * * *", ["28T01:30:00+01:00", "28T03:30:00+02:00"]),
        (AUTUMN, "30 2 * * *", ["31T02:30:00+02:00", "01T02:30:00+01:00"]),
        (AUTUMN, "15 30 2 * * *", ["31T02:30:15+02:00", "01T02:30:15+01:00"]),
        (AUTUMN, "0 */2 * * *", ["31T02:00:00+02:00", "31T04:00:00+01:00"]),
        (AUTUMN, "0 0-23 * * *", ["31T02:00:00+02:00", "31T02:00:00+01:00"]),
        ("2027-10-31T02:10:00+01:00", "30 2 * * *", ["01T02:30:00+01:00", "02T02:30:00+01:00"]),
    ],
)
def test_a_time_of_day_comes_once_when_the_clocks_change(schedule, clock, now, cron, expected):
    clock.set(now)
    times = schedule("set", workflow="greet", cron=cron, timezone="Europe/Berlin")["next_runs"]
    assert [each[8:] for each in times[:2]] == expected


def test_a_bad_call_is_refused_with_the_reason_and_sets_nothing(schedule):
    cases = [
        ({"cron": "every day"}, "bad_cron", "has 2 fields"),
        ({"cron": ""}, "bad_cron", "has 0 fields"),
        ({"cron": ["@daily", "61 * * * *"]}, "bad_cron", "`61 * * * *` has a bad minute: that field takes 0-59"),
        ({"cron": "0 24 * * *"}, "bad_cron", "bad hour"),
        ({"cron": "*/0 * * * *"}, "bad_cron", "bad minute"),
        ({"cron": "0 0 30 2 *"}, "bad_cron", "bad day-of-month"),
        ({"cron": "0 0 * * FUN"}, "bad_cron", "bad day-of-week"),
        ({"cron": "0 0 * * 5L/2"}, "bad_cron", "day-of-week"),
        ({"cron": "0 0 */31 2 MON#5"}, "bad_cron", "never comes"),
        ({"cron": "1," * 5000 + "1 * * * *"}, "bad_cron", "characters long"),
        ({"cron": []}, "bad_cron", "1 to 20"),
        ({"cron": None}, "bad_arguments", "no `schedule` of its own"),
        ({"timezone": "Paris"}, "bad_timezone", "Did you mean `Europe/Paris`?"),
        ({"timezone": "Europe/Berlim"}, "bad_timezone", "Did you mean `Europe/Berlin`?"),
        ({"timezone": "Europe"}, "bad_timezone", "no time zone `Europe`"),
        ({"timezone": "../x"}, "bad_timezone", "IANA"),
        ({"timezone": ""}, "bad_timezone", "IANA"),
        ({"inputs": {"nmae": "x"}}, "bad_arguments", "Did you mean `name`?"),
        ({"inputs": {"name": "x" * 200_000}}, "too_large", "100,000 bytes"),
        ({"id": "a b"}, "bad_arguments", "can't be an id"),
        ({"workflow": "gret"}, "unknown_workflow", "Did you mean `greet`?"),
        ({"goal": {}}, "bad_goal", "either `check`"),
        ({"goal": {"check": "true", "max_run": 2}}, "bad_goal", "Did you mean `max_runs`?"),
        ({"goal": {"check": "true", "max_runs": 0}}, "bad_goal", "`max_runs` must be greater than 0"),
        ({"goal": {"check": "true", "budget": {"cost": -1}}}, "bad_goal", "`budget.cost`"),
        ({"goal": {"check": "result =="}}, "bad_goal", "in `result ==`"),
        ({"goal": {"check": "reslt.done"}}, "bad_goal", "Did you mean `result`?"),
        ({"goal": {"check": "steps.sya.text == ''"}}, "bad_goal", "no `steps.sya`"),
    ]
    for arguments, code, reason in cases:
        error = schedule("set", **({"workflow": "greet", "cron": "@daily"} | arguments))["error"]
        assert (error["code"], reason in error["message"]) == (code, True), error
    assert schedule("list") == {"schedules": []}


def test_a_files_schedule_does_nothing_until_it_is_set(project, schedule):
    project.workflow("greet", GREET + "    schedule: {cron: '0 7 * * *', timezone: Europe/Rome, inputs: {name: Rome}}")
    assert project.call("greet")["status"] == "succeeded"
    assert schedule("list") == {"schedules": []}
    reply = schedule("set", workflow="greet", inputs={"times": 2})
    assert (reply["next_runs"][0], reply["inputs"]) == ("2027-06-02T07:00:00+02:00", {"name": "Rome", "times": 2})


def test_pause_resume_and_close(schedule, clock):
    schedule("set", workflow="greet", cron="@hourly", timezone="UTC")
    paused = schedule("pause", id="greet")
    assert (paused["status"], paused["reason"]["code"], "next_runs" in paused) == ("paused", "requested", False)
    clock.advance(86_400)
    resumed = schedule("resume", workflow="greet")
    assert (resumed["next_runs"][0], resumed["runs"]) == ("2027-06-02T09:00:00+00:00", 0)
    assert schedule("close", id="greet")["status"] == schedule("close", id="greet")["status"] == "closed"
    assert schedule("resume", id="greet")["error"]["code"] == "schedule_ended"
    assert "Did you mean `greet`?" in schedule("get", id="gret")["error"]["message"]
    assert "only `set` takes `cron`" in schedule("resume", id="greet", cron="@daily")["error"]["message"]


def test_setting_again_replaces_and_another_id_adds(schedule):
    assert "replaced" not in schedule("set", workflow="greet", cron="@daily", inputs={"name": "a"})
    assert "replaced" not in schedule("set", workflow="greet", cron="@daily", inputs={"name": "a"})
    changed = schedule("set", id="greet", cron="@weekly")
    assert (changed["replaced"], changed["cron"], changed["inputs"]) == (True, ["@weekly"], {"name": "a"})
    schedule("set", workflow="greet", id="other", cron="@daily")
    assert [each["id"] for each in schedule("list", workflow="greet")["schedules"]] == ["greet", "other"]
    assert "several schedules" in schedule("pause", workflow="greet")["error"]["message"]


def test_long_lists_are_paged_and_the_largest_schedule_fits_a_reply(schedule, person):
    lines = [f"{','.join(map(str, range(10, 39)))} {hour} * * *" for hour in range(20)]
    goal = {"check": f"'{'é' * 1900}' == result", "state": {"big": ["\n" * 9] * 2000}}
    for number in range(6):
        reply = schedule("set", workflow="greet", id=f"s{number}", cron=lines, inputs={"name": "\0" * 3000}, goal=goal)
        assert reply["status"] == "active"
    first = schedule("list")
    rest = person("list", offset=first["next_offset"])
    assert [each["id"] for each in first["schedules"] + rest["schedules"]] == [f"s{number}" for number in range(6)]


def test_a_secret_among_the_inputs_is_not_shown(project, schedule):
    project.env["API_TOKEN"] = "swordfish-1234"
    project.configure("")
    refused = schedule("set", workflow="greet", cron="@daily", inputs={"name": "swordfish-1234"})
    assert refused["error"]["code"] == "misplaced_secret"  # a person could not see what they consent to
    project.configure("policy: {unattended_answers: true}")
    by_a_person = project.cli_json("schedule", "set", "greet", "--cron", "@daily", "-i", "name=swordfish-1234")
    shown = [refused, by_a_person, schedule("get", id="greet")]
    assert shown[2]["inputs"] == {"name": "***"}
    assert "swordfish" not in json.dumps(shown)


def test_a_model_needs_a_persons_consent_to_set_and_to_resume(project, schedule):
    project.configure("")
    asked = schedule("set", workflow="greet", cron="0 9 * * *", timezone="UTC")
    [wait] = asked["waiting"]
    assert (wait["kind"], wait["message"]) == (
        "consent",
        "Run greet unattended at `0 9 * * *` (UTC)? It needs:\n- schedule",
    )
    assert project.call("workflow_answer", run=asked["run"], answer={"approved": True}).get("status") != "succeeded"
    assert schedule("list") == {"schedules": []}
    assert approve(project, asked["run"])["result"]["next_runs"][0] == "2027-06-01T09:00:00+00:00"
    assert schedule("pause", id="greet")["status"] == "paused"
    assert schedule("resume", id="greet")["status"] == "waiting"
    assert schedule("get", id="greet")["status"] == "paused"


def test_a_late_consent_does_not_undo_what_a_person_has_done_since(project, schedule, person):
    project.configure("")
    person("set", workflow="greet", cron="@daily")
    asked = schedule("set", workflow="greet", cron="@hourly")
    assert "replaces the schedule greet" in asked["waiting"][0]["message"]
    person("close", id="greet")
    assert approve(project, asked["run"])["error"]["code"] == "conflict"
    assert schedule("get", id="greet")["status"] == "closed"


def test_a_consented_change_is_safe_to_repeat(project, schedule, monkeypatch):
    once = schedules.errand
    monkeypatch.setattr(schedules, "errand", lambda *arguments: [once(*arguments), once(*arguments)][1])
    assert schedule("set", workflow="greet", cron="@daily")["status"] == "active"
    assert len(schedule("list")["schedules"]) == 1


def test_a_model_can_schedule_neither_a_hidden_workflow_nor_against_the_policy(project, schedule, person):
    project.workflow("hidden", GREET + "    expose: false")
    assert schedule("set", workflow="hidden", cron="@daily")["error"]["code"] == "not_exposed"
    assert person("set", workflow="hidden", cron="@daily")["status"] == "active"
    project.configure("policy: {grant: [schedule], deny: [schedule]}")
    assert schedule("set", workflow="greet", cron="@daily")["error"]["code"] == "denied"


def test_the_cli_speaks_for_a_person_only_at_a_terminal_or_by_policy(project, schedule):
    project.configure("")
    command = ["schedule", "set", "greet", "--cron", "0 9 * * *", "--timezone", "UTC", "-i", "times=2"]
    asked = project.cli(*command)
    assert (asked.returncode, "flowtool answer" in asked.stderr) == (3, True)
    project.configure("policy: {unattended_answers: true}")
    done = project.cli(*command)
    assert (done.returncode, '{"times":2}' in done.stdout, "2027-06-05T09:00:00" in done.stdout) == (0, True, True)
    assert project.cli("schedule").stdout.split()[:3] == ["greet", "greet", "active"]
    refused = project.cli("schedule", "set", "greet", "--cron", "0 25 * * *")
    assert (refused.returncode, "bad hour" in refused.stderr) == (2, True)


def test_setting_a_schedule_does_not_pass_for_a_run_of_its_workflow(project, schedule):
    schedule("set", workflow="greet", cron="@yearly")
    project.call("greet")
    runs = project.call("workflow_status", workflow="greet")["runs"]
    assert sorted(each.get("only_to", "") for each in runs) == ["", "schedule"]
