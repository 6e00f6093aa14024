"""The keys that any step has."""

import pytest

from support.scripts import counted, meet


def test_steps_with_no_needs_run_side_by_side(project):
    steps = [f"{{id: {name}, type: script, needs: [], run: '{meet(2)}'}}" for name in "ab"]
    assert project.run(f"steps: [{', '.join(steps)}]")["status"] == "succeeded"


def test_a_step_starts_the_moment_its_own_needs_are_met_and_waits_for_what_it_reads(project):
    result = project.result(
        """
        steps:
          - {id: slow, type: script, run: "until [ -e done ]; do sleep 0.01; done; echo slow"}
          - {id: first, type: value, needs: [], value: 1}
          - {id: second, type: script, run: touch done}
          - {id: reader, type: value, needs: [], value: "${{ steps.slow.text }}"}
        """
    )
    assert result == "slow"


def test_when_skips_only_its_own_step(project):
    reply = project.run(
        """
        steps:
          - {id: a, type: script, when: 1 > 2, run: touch ran}
          - {id: b, type: value, when: "${{ steps.a.status == 'skipped' }}", value: after}
        """
    )
    assert reply["result"] == "after"
    assert not (project.dir / "ran").exists()


def test_a_condition_must_be_true_or_false(project):
    error = project.error(
        "steps: [{id: a, type: script, run: echo 1}, {id: b, type: value, when: steps.a.data, value: 1}]"
    )
    assert error["code"] == "not_a_condition"


def test_for_each_keeps_order_and_when_filters_its_items(project):
    result = project.result(
        """
        steps:
          - {id: a, type: script, for_each: [3, 9, 1, 2], as: n, when: n < 5, concurrency: 3,
             run: 'sleep 0.0$1; echo "$2:$1"', args: ["${{ n }}", "${{ index }}"]}
          - {id: none, type: value, for_each: "[]", value: 1}
        result: ${{ [steps.a.data, steps.none.data] }}
        """
    )
    assert result == [["0:3", "2:1", "3:2"], []]


@pytest.mark.parametrize(
    ("top", "keys", "at_once"),
    [
        ("", "", 1),
        ("", "idempotent: true,", 4),
        ("", "concurrency: '${{ 1 + 2 }}',", 3),
        ("concurrency: 2", "concurrency: 6,", 2),
    ],
)
def test_how_many_items_run_at_once(project, top, keys, at_once):
    script = f"echo + >> log; {meet(at_once)}; sleep 0.02; echo - >> log"
    project.result(f"{top}\nsteps: [{{id: a, type: script, for_each: lists.range(8), {keys} run: '{script}'}}]")
    marks = project.read("log").split()
    assert max(marks[:end].count("+") - marks[:end].count("-") for end in range(len(marks))) == at_once


def test_rate_spaces_the_starts_of_items(project):
    starts = project.result(
        "steps: [{id: a, type: value, for_each: [1, 2, 3], rate: 10/s, value: '${{ now() }}'}]\n"
        "result: ${{ timestamp(steps.a.data[2]) - timestamp(steps.a.data[0]) >= duration('150ms') }}"
    )
    assert starts is True


def test_a_failed_item_stops_the_rest_unless_the_step_continues(project):
    step = "id: a, type: script, for_each: [0, 5, 0], run: 'echo >> ran; echo ok; exit $1', args: ['${{ item }}']"
    assert project.error(f"steps: [{{{step}}}]")["step"] == "a[1]"
    assert project.read("ran") == "\n" * 2
    reply = project.run(f"steps: [{{{step}, on_error: continue}}]\nresult: ${{{{ [steps.a.data, steps.a.failures] }}}}")
    assert reply["result"] == [
        ["ok", None, "ok"],
        [{"index": 1, "error": {"code": "exit_code", "message": "exit code 5: ok"}}],
    ]
    assert "1 of 3 items failed" in reply["warnings"][0]["message"]


def test_a_failure_stops_its_siblings(project):
    reply = project.run(
        """
        steps:
          - {id: long, type: script, run: touch began; sleep 300}
          - {id: bad, type: script, needs: [], run: "until [ -e began ]; do sleep 0.01; done; exit 1"}
          - {id: after, type: script, run: touch ran}
        """
    )
    assert {path: each["status"] for path, each in project.receipts(reply["run"]).items()} == {
        "long": "cancelled",
        "bad": "failed",
    }


def test_retry_counts_attempts_in_all(project):
    text = "steps: [{id: a, type: script, retry: {attempts: 3, delay: 1ms}, run: '%s'}]"
    reply = project.run(text % counted("first", succeeds_at=3))
    assert (reply["result"], project.receipts(reply["run"])["a"]["attempts"]) == ("3", 3)
    assert project.error(text % counted("second", succeeds_at=4))["message"] == "exit code 1: 3"


def test_retry_when_sees_the_error_and_the_output(project):
    retry = "{attempts: 9, delay: 0, when: \"error.code == 'exit_code' && steps.a.text != '2'\"}"
    project.error(f"steps: [{{id: a, type: script, retry: {retry}, run: '{counted('n', succeeds_at=9)}'}}]")
    assert project.read("n").count("\n") == 2


@pytest.mark.parametrize(
    ("keys", "when", "attempts"), [("", "", 1), ("idempotent: true,", "", 2), ("", ", when: true", 2)]
)
def test_a_timeout_is_retried_only_where_that_is_safe_or_asked_for(project, keys, when, attempts):
    reply = project.run(
        f"steps: [{{id: a, type: script, run: sleep 300, timeout: 50ms, {keys} retry: {{attempts: 2, delay: 0{when}}}}}]"
    )
    assert reply["error"]["code"] == "timeout"
    assert project.receipts(reply["run"])["a"]["attempts"] == attempts


def test_retry_until_polls(project):
    text = "steps: [{id: a, type: script, run: '%s', retry: {attempts: %d, delay: 0, until: steps.a.data >= 3}}]"
    assert project.result(text % (counted("first"), 5)) == "3"
    error = project.error(text % (counted("second"), 2))
    assert (error["code"], error["message"]) == ("until_not_met", "`steps.a.data >= 3` does not hold. The output: 2")


def test_output_schema_makes_the_output_structured_and_fails_a_misfit(project):
    text = "steps: [{id: a, type: script, run: [echo, '%s'], output_schema: {type: object, properties: {n: integer}}}]"
    assert project.result(text % '{"n": 1}') == {"n": 1}
    error = project.error(text % '{"n": "x"}')
    assert error["code"] == "schema_mismatch"
    assert "data.n" in error["message"]
    assert (
        project.error("output_schema: array\nsteps: [{id: a, type: script, run: echo 1}]")["code"] == "schema_mismatch"
    )


def test_verify_fails_or_warns(project):
    text = "steps: [{id: a, type: script, run: echo 1, verify: {check: steps.a.data > 1, on_fail: %s}}]"
    assert project.error(text % "fail")["code"] == "verify_failed"
    reply = project.run(text % "warn")
    assert (reply["result"], reply["warnings"][0]["code"]) == ("1", "verify_failed")


def test_the_workflows_timeout_ends_it(project):
    error = project.error(
        "inputs: {t: string}\ntimeout: ${{ inputs.t }}\nsteps: [{id: a, type: script, run: sleep 300}]", t="100ms"
    )
    assert (error["code"], "step" in error) == ("timeout", False)


def test_after_its_handler_a_step_still_fails_unless_it_recovers(project):
    text = """
        steps:
          - id: a
            type: script
            run: echo why >&2; exit 2
            recover: %s
            on_error:
              - {id: undo, type: script, run: tee undone, stdin: "${{ error.code }} ${{ steps.a.stderr }}"}
          - {id: b, type: value, value: "${{ [steps.a.status, steps.a.text] }}"}
    """
    assert project.error(text % "false")["step"] == "a"
    assert project.read("undone") == "exit_code why\n"
    assert project.result(text % "true") == ["succeeded", "exit_code why"]


def test_a_siblings_failure_does_not_cut_a_handler_short(project):
    reply = project.run(
        f"""
        steps:
          - id: a
            type: script
            for_each: [0, 0.3]
            concurrency: 2
            run: '{meet(2)}; exit 1'
            on_error:
              - {{id: undo, type: script, run: '{meet(2, "undoing")}; sleep $1; echo >> undone', args: ["${{{{ item }}}}"]}}
        """
    )
    assert reply["status"] == "failed"
    assert project.read("undone") == "\n\n"


def test_the_checkers_warnings_follow_a_runs_own_even_after_a_restart(project):
    reply = project.run(
        """
        steps:
          - {id: bad, type: script, run: exit 1, on_error: continue}
          - {id: q, type: ask, message: Which?, default: this}
        """
    )
    project.restart()
    reply = project.call("workflow_answer", run=reply["run"], answer="that")
    assert reply["result"] == "that"
    assert [(each["code"], each["line"]) for each in reply["warnings"]] == [("exit_code", 2), ("no_effect", 3)]


@pytest.mark.parametrize(
    ("keys", "handler", "result"),
    [
        ("parse: csv", r"""type: script, run: 'printf "a,b\n1,2\n"'""", [{"a": "1", "b": "2"}]),
        ("parse: json", "type: script, run: 'true'", ""),
        ("parse: toml", "type: value, value: {a: 1}", {"a": 1}),
        ("output_schema: {type: integer}, verify: {check: 'false'}", "type: script, run: echo 7", 7),
        ("output_schema: {type: integer}", "type: value, value: oops", "schema_mismatch"),
    ],
)
def test_a_recovered_output_keeps_the_promises_of_its_step(project, keys, handler, result):
    reply = project.run(
        f"steps: [{{id: a, type: script, run: exit 1, {keys}, recover: true, on_error: [{{id: h, {handler}}}]}}]"
    )
    assert (reply["error"]["code"] if "error" in reply else reply["result"]) == result


def test_cleanup_can_tell_a_step_that_was_stopped_from_one_that_never_began(project):
    reply = project.run(
        """
        steps:
          - {id: create, type: script, run: touch made; sleep 60}
          - {id: later, type: script, run: "true"}
          - {id: other, type: script, needs: [], run: "until test -e made; do sleep 0.01; done; exit 1"}
        finally:
          - {id: seen, type: value, value: "${{ [steps.create.status, steps.create.error.code, steps.later.status] }}"}
        """
    )
    seen = project.call("workflow_read", run=reply["run"], expr="steps.seen.data")["value"]
    assert seen == ["failed", "cancelled", "skipped"]


def test_a_step_that_was_stopped_in_the_queue_never_began(project):
    reply = project.run(
        """
        concurrency: 1
        steps:
          - {id: first, type: script, run: exit 1}
          - {id: second, type: script, needs: [], run: sleep 60}
          - {id: third, type: script, needs: [], run: touch made}
        finally: [{id: seen, type: value, value: "${{ steps.third.status }}"}]
        """
    )
    assert project.call("workflow_read", run=reply["run"], expr="steps.seen.data")["value"] == "skipped"
    assert not (project.dir / "made").exists()


def test_a_block_that_a_stop_ends_has_not_failed(project):
    reply = project.run(
        """
        steps: [{id: block, type: group, steps: [{id: end, type: stop}, {id: never, type: value, value: 1}]}]
        finally: [{id: seen, type: value, value: "${{ steps.block.status }}"}]
        """
    )
    assert project.call("workflow_read", run=reply["run"], expr="steps.seen.data")["value"] == "skipped"
