"""Starting once, and going on after a failure: idempotency keys, batches, `retry` and `reuse`."""

import pytest

from support.project import eventually
from support.scripts import until_exists

YES = {"approved": True}


def logged(name, then="true", **keys):
    """A step that notes each time that it runs."""
    more = "".join(f", {key}: {value}" for key, value in keys.items())
    return f"- {{id: {name}, type: script, run: 'echo {name} $@ >> log; {then}'{more}}}"


def write(project, *steps, top=""):
    project.workflow("job", "\n".join([top, "steps:", *steps]))


def start(project, **arguments):
    return project.call("workflow_start", workflow="job", **arguments)


def ran(project):
    lines = project.read("log").splitlines()
    project.write("log", "")
    return lines


def test_a_long_call_gives_a_handle_and_the_same_key_gives_the_same_run(project):
    project.configure("limits: {call_seconds: 0.1}")
    write(project, logged("a", until_exists("go")), top="inputs: {n: integer}")
    first = start(project, inputs={"n": 1}, idempotency_key="k", wait=600)
    assert first["status"] == "running"
    assert start(project, inputs={"n": 1}, idempotency_key="k")["run"] == first["run"]
    assert start(project, inputs={"n": 2}, idempotency_key="k")["error"]["code"] == "key_reused"
    project.write("go", "")
    eventually(lambda: start(project, inputs={"n": 1}, idempotency_key="k")["status"] == "succeeded")
    assert ran(project) == ["a"]


def test_a_batch_starts_all_its_runs_or_none(project):
    write(project, "- {id: a, type: value, value: '${{ 6 / inputs.n }}'}", top="inputs: {n: integer}")
    assert "batch[1]" in start(project, batch=[{"n": 1}, {}])["error"]["message"]
    assert project.call("workflow_status") == {"runs": []}
    runs = start(project, batch=[{"n": 2}, {"n": 0}, {"n": 3}], idempotency_key="k")["runs"]
    assert [each.get("result") for each in runs] == [3, None, 2]
    assert start(project, batch=[{"n": 2}, {"n": 0}, {"n": 3}], idempotency_key="k")["runs"] == runs
    assert [each["run"] for each in project.call("workflow_status", status="failed", workflow="job")["runs"]] == [
        runs[1]["run"]
    ]


def test_runs_are_listed_newest_first_in_pages(project):
    write(project, "- {id: a, type: value, value: '${{ lists.range(200) }}'}")
    started = [each["run"] for each in start(project, batch=[{}] * 60)["runs"]]
    first = project.call("workflow_status")
    second = project.call("workflow_status", offset=first["next_offset"])
    assert [each["run"] for each in first["runs"] + second["runs"]] == started[::-1]


def test_stop_after_gives_that_steps_output_and_reuse_goes_on_from_there(project):
    write(project, logged("a", "echo out"), logged("b"))
    partial = start(project, stop_after="a")
    assert (partial["result"], ran(project)) == ("out", ["a"])
    assert start(project, stop_after="c")["error"]["code"] == "unknown_step"
    start(project, reuse=partial["run"])
    assert ran(project) == ["b"]


def test_retry_keeps_succeeded_steps_items_and_choices(project):
    write(
        project,
        "- {id: when, type: value, value: '${{ now() }}'}",
        logged("a", env="{T: '${{ steps.when.data }}'}"),
        "- {id: ok, type: approval, approver: anyone, message: Go?}",
        logged("each", "[ $1 != 2 -o -e fixed ]", for_each="[1, 2, 3]", args="['${{ item }}']"),
    )
    run = start(project)["run"]
    assert project.call("workflow_answer", run=run, answer=YES)["status"] == "failed"
    assert ran(project) == ["a", "each 1", "each 2"]
    assert project.call("workflow_control", run=run, action="retry")["status"] == "failed"
    assert ran(project) == ["each 2"]
    project.write("fixed", "")
    project.restart()
    assert project.call("workflow_control", run=run, action="retry")["status"] == "succeeded"
    assert ran(project) == ["each 2", "each 3"]
    assert project.call("workflow_control", run=run, action="retry")["error"]["code"] == "cannot_retry"


def test_retry_asks_a_person_about_a_step_that_the_cancel_cut_short(project):
    write(project, logged("a", "sleep 300"))
    run = start(project, wait=0)["run"]
    eventually(lambda: project.read("log"))
    project.call("workflow_control", run=run, action="cancel")
    [wait] = project.call("workflow_control", run=run, action="retry")["waiting"]
    assert (wait["id"], wait["kind"], wait["person"]) == ("a", "interrupted", True)
    assert ran(project) == ["a"]


@pytest.mark.parametrize("cleanup", ["  on_error:\n  " + logged("undo"), "finally:\n" + logged("undo")])
def test_what_a_handler_or_finally_may_have_undone_is_never_kept(project, cleanup):
    write(project, logged("a"), "- id: b\n  type: script\n  run: '[ -e fixed ]'", cleanup)
    run = start(project)["run"]
    assert ran(project) == ["a", "undo"]
    assert project.call("workflow_control", run=run, action="retry")["error"]["code"] == "cannot_retry"
    project.write("fixed", "")
    assert start(project, reuse=run)["status"] == "succeeded"
    assert ran(project)[0] == "a"


def test_reuse_runs_the_edited_file_without_repeating_the_steps_before_the_mistake(project):
    eight = [
        logged(f"s{n}", "seq 9999; touch $D/made", env="{D: '${{ run.dir }}'}", idempotent=n % 2 == 0) for n in range(8)
    ]
    ninth = "- {id: ninth, type: script, run: [%s, '${{ steps.s7.path }}', '${{ run.dir }}/made']}"
    write(project, *eight, ninth % "no-such-program")
    failed = start(project)["run"]
    assert len(ran(project)) == 8
    write(project, "# a comment moves every line", *eight, ninth % "wc, -l")
    project.restart()
    reply = start(project, reuse=failed)
    assert (reply["result"].split()[0], ran(project)) == ("9999", [])
    assert [each.get("reused", False) for each in project.receipts(reply["run"]).values()] == [True] * 8 + [False]


def test_reuse_repeats_exactly_the_steps_whose_definition_or_inputs_changed(project):
    def steps(edit):
        return [
            logged("same"),
            logged("edited", f"echo {edit}"),
            logged("reads_edited", stdin="'${{ steps.edited.text }}'"),
            logged("reads_input", stdin="'${{ inputs.n }}'"),
            logged("reads_other", stdin="'${{ inputs.m }}'"),
            logged("items", for_each="'[0, inputs.n]'", args="['${{ item }}']"),
            logged("looks", idempotent="true"),
        ]

    top = "inputs: {n: integer, m: {type: integer, default: 0}}"
    write(project, *steps("old"), top=top)
    first = start(project, inputs={"n": 1})["run"]
    ran(project)
    write(project, *steps("new"), top=top)
    start(project, inputs={"n": 2}, reuse=first)
    assert ran(project) == ["edited", "reads_edited", "reads_input", "items 2", "looks"]


def test_reuse_keeps_a_persons_answer_only_for_the_same_file_and_inputs(project):
    project.configure("policy: {unattended_answers: true}")
    steps = ["- {id: ok, type: approval, message: Go?}", logged("act", "false")]
    write(project, *steps, top="inputs: {to: string}")
    run = start(project, inputs={"to": "staging"})["run"]
    assert start(project, inputs={"to": "staging"}, reuse=run)["error"]["code"] == "cannot_reuse"
    assert project.cli("answer", run, "--approve").returncode == 1
    assert start(project, inputs={"to": "staging"}, reuse=run)["status"] == "failed"
    assert start(project, inputs={"to": "production"}, reuse=run)["status"] == "waiting"
    write(project, steps[0], logged("act"), top="inputs: {to: string}")
    assert start(project, inputs={"to": "staging"}, reuse=run)["status"] == "waiting"


def retry(project, run):
    return project.call("workflow_control", run=run, action="retry")


def test_a_retry_that_cannot_even_prepare_a_finished_step_does_not_lose_it(project):
    project.env["PAY"] = "a-long-secret"
    write(project, logged("pay", env="{K: '${{ secrets.PAY }}'}"), logged("b", "[ -e fixed ]"))
    run = start(project)["run"]
    del project.env["PAY"]
    project.restart()
    assert retry(project, run)["error"]["step"] == "b"
    project.write("fixed", "")
    assert retry(project, run)["status"] == "succeeded"
    assert ran(project).count("pay") == 1


def test_retry_keeps_nothing_from_a_blocks_earlier_attempt(project):
    inner = [
        logged("reset", "[ ! -e built -o -e fixed ]"),
        logged("build", "touch built"),
        logged("ship", "[ -e fixed ]"),
    ]
    write(
        project, "- id: g\n  type: group\n  retry: {attempts: 2, delay: 0}\n  steps:", *(f"  {each}" for each in inner)
    )
    run = start(project)["run"]
    assert ran(project) == ["reset", "build", "ship", "reset"]
    project.write("fixed", "")
    assert retry(project, run)["status"] == "succeeded"
    assert ran(project) == ["reset", "build", "ship"]


def test_a_loop_that_ran_out_polls_anew_on_retry_and_goes_on_once_its_limit_is_raised(project):
    def loop(limit):
        return f"- id: l\n  type: loop\n  max_iterations: {limit}\n  until: index == 2\n  steps:\n  {logged('poll')}"

    write(project, logged("before"), loop(2))
    run = start(project)["run"]
    ran(project)
    assert (retry(project, run)["error"]["code"], ran(project)) == ("too_many_rounds", ["poll"] * 2)
    write(project, logged("before"), loop(3))
    assert (start(project, reuse=run)["status"], ran(project)) == ("succeeded", ["poll"])


def test_a_step_whose_output_was_deleted_is_done_again(project):
    write(
        project,
        logged("a", "seq 9999", idempotent="true"),
        logged("b", "[ -e fixed ]", stdin_file="'${{ steps.a.path }}'"),
    )
    run = start(project)["run"]
    for output in project.home.rglob("outputs/*"):
        output.unlink()
    project.write("fixed", "")
    assert retry(project, run)["status"] == "succeeded"


def test_reuse_follows_items_that_moved_and_repeats_all_the_steps_of_one_that_changed(project):
    write(
        project,
        "- id: g\n  type: group\n  for_each: inputs.items\n  steps:",
        "  " + logged("fetch", args="['${{ item }}']"),
        "  " + logged("deploy"),
        top="inputs: {items: array}",
    )
    run = start(project, inputs={"items": ["a", "x", "y"]})["run"]
    ran(project)
    start(project, inputs={"items": ["x", "x", "y", "b"]}, reuse=run)
    assert ran(project) == ["fetch x", "deploy", "fetch b", "deploy"]


def test_a_reused_run_has_its_own_id_and_its_own_copy_of_the_scratch_files(project):
    first = "- {id: w, type: write_file, path: '${{ run.dir }}/f', content: one}"
    write(project, first, logged("named", "mkfifo $2/pipe$1", args="['${{ run.id }}', '${{ run.dir }}']"))
    run = start(project)["run"]
    more = "- {id: more, type: write_file, path: '${{ steps.w.file }}', content: two, append: true}"
    write(
        project,
        first,
        logged("named", "mkfifo $2/pipe$1", args="['${{ run.id }}', '${{ run.dir }}']"),
        more,
        "- {id: r, type: read_file, path: '${{ run.dir }}/f'}",
    )
    reply = start(project, reuse=run)
    assert reply["result"] == "onetwo"
    assert [line.split()[1] for line in ran(project)] == [run, reply["run"]]


def test_stop_after_a_step_that_is_never_reached_still_stops_there(project):
    write(
        project, "- id: b\n  type: branch\n  cases:\n  - when: 1 > 2\n    steps:\n    " + logged("x"), logged("deploy")
    )
    assert (start(project, stop_after="x")["result"], ran(project)) == (None, [])


def test_an_accepted_step_is_never_tested_into_running_again(project):
    project.configure("policy: {unattended_answers: true}")
    write(project, logged("a", "sleep 300", parse="json", retry=3))
    run = start(project, wait=0)["run"]
    eventually(lambda: project.read("log"))
    project.call("workflow_control", run=run, action="cancel")
    retry(project, run)
    assert project.cli_json("answer", run, "--value", '{"action": "accept"}')["result"] is None
    assert ran(project) == ["a"]


def test_reuse_asks_for_a_review_again_once_the_file_has_changed(project):
    project.configure("policy: {unattended_answers: true}")
    reviewed = logged("a", "echo 1", verify="{check: steps.a.data > 1, on_fail: review}")
    write(project, reviewed, logged("publish", "false"))
    run = start(project)["run"]
    assert project.cli_json("answer", run, "--value", '{"action": "accept"}')["error"]["step"] == "publish"
    write(project, reviewed, logged("publish"))
    assert start(project, reuse=run)["waiting"][0]["kind"] == "review"
