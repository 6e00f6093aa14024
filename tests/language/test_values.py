"""Values keep their type, digits and spelling, and stay data."""

import pytest

AWKWARD = {"n": 7, "f": 1.5, "code": "007", "none": None, "list": [1, "1", True], "id": 12345678901234567890}


def test_types_survive_every_hop_and_a_restart(project):
    project.workflow("echo", "{inputs: {v: object}, steps: [{id: v, type: value, value: '${{ inputs.v }}'}]}")
    waiting = project.run(
        """
        inputs: {v: object}
        steps:
          - {id: cat, type: script, run: cat, stdin: "${{ inputs.v }}"}
          - {id: each, type: value, for_each: "[steps.cat.data]", value: "${{ item }}"}
          - {id: child, type: workflow, workflow: echo, inputs: {v: "${{ steps.each.data[0] }}"}}
          - {id: pause, type: signal, name: go}
        result: ${{ steps.child.data }}
        """,
        v=AWKWARD,
    )
    project.restart()
    result = project.call("workflow_answer", run=waiting["run"], id="go")["result"]
    assert repr(result) == repr(AWKWARD)


def test_arithmetic_beyond_64_bits_is_refused(project):
    error = project.error(
        "steps: [{id: a, type: value, value: {id: 12345678901234567890}}]\nresult: ${{ steps.a.data.id + 1 }}"
    )
    assert "64" in error["message"]
    assert error["line"] == 2


def test_output_never_depends_on_what_the_text_looks_like(project):
    assert project.result("steps: [{id: a, type: script, run: echo 1.10}]") == "1.10"
    assert project.result("steps: [{id: a, type: script, run: echo 1.10, parse: json}]") == 1.1


def test_words_and_times_are_text_as_in_yaml_1_2(project):
    result = project.result(
        "steps: [{id: a, type: value, value: [on, no, 10:30, 2027-01-02, 010, 1.10, 0x1F, ~, 12e4567]}]"
    )
    assert result == ["on", "no", "10:30", "2027-01-02", 10, 1.1, 31, None, "12e4567"]


def test_a_number_where_text_is_wanted_keeps_its_spelling(project):
    result = project.result(
        """
        inputs:
          version: {type: string, default: 1.10, enum: [1.10, 2.0]}
        env: {TOP: 010}
        steps:
          - id: a
            type: script
            run: echo "$TOP" "$OWN" "$@"
            env: {OWN: True}
            args: [1.10, 1e3, 007, "${{ inputs.version }}"]
        """
    )
    assert result == "010 True 1.10 1e3 007 1.10"


@pytest.mark.parametrize("text", ["a\nb: c\n- d", "'\"", "${{ secrets.X }}", "$${{ 1 }}", "{{ x }}", "}} ${{"])
def test_data_is_filled_in_once_and_changes_no_structure(project, text):
    result = project.result(
        """
        inputs: {t: string}
        steps:
          - {id: a, type: value, value: "<${{ inputs.t }}>"}
          - {id: b, type: value, value: ["${{ steps.a.data }}"]}
        """,
        t=text,
    )
    assert result == [f"<{text}>"]


def test_an_expression_alone_keeps_its_type_and_in_text_becomes_json(project):
    result = project.result(
        """
        steps:
          - id: a
            type: value
            value:
              alone: "  ${{ [1, true] }} "
              inside: "n=${{ [1, true] }} ${{ 'x' }}"
              braces: "${{ {'a': {'b': '}}'}} }}"
              escaped: $${{ 1 }} {{ 2 }}
        """
    )
    assert result == {
        "alone": [1, True],
        "inside": "n=[1,true] x",
        "braces": {"a": {"b": "}}"}},
        "escaped": "${{ 1 }} {{ 2 }}",
    }


@pytest.mark.parametrize(
    "step", ["type: value, value: 'a ${{ inputs.x }}'", "type: script, run: [echo, '${{ inputs.x }}']"]
)
def test_null_is_an_error_where_text_is_wanted(project, step):
    error = project.error(f"inputs: {{x: {{type: string, required: false}}}}\nsteps: [{{id: a, {step}}}]")
    assert "null where text is wanted" in error["message"]


def test_a_missing_field_lists_what_is_there_with_file_and_line(project):
    error = project.error(
        """
        steps:
          - {id: a, type: script, run: "echo '{\\"name\\": 1, \\"size\\": 2}'"}
          - id: b
            type: value
            value: |
              first line
              ${{ steps.a.data.nam }}
        """
    )
    assert (error["step"], error["code"], error["file"], error["line"]) == (
        "b",
        "missing_key",
        "workflows/job1.yaml",
        7,
    )
    assert "name, size" in error["message"]


def test_text_that_is_not_json_says_how_to_read_it(project):
    error = project.error("steps: [{id: a, type: script, run: echo hello}]\nresult: ${{ steps.a.data }}")
    assert error["code"] == "parse_error"
    assert "steps.a.data" in error["message"]
    assert "`text`" in error["message"]


def test_the_fields_of_a_step(project):
    result = project.result(
        """
        steps:
          - {id: a, type: script, run: 'printf "x\\r\\n\\ny\\n\\n"'}
          - {id: empty, type: script, run: "true"}
          - {id: text, type: value, value: "a b"}
          - {id: no, type: script, when: false, run: "true"}
          - {id: bytes, type: script, run: [wc, -c], stdin_file: "${{ steps.a.path }}"}
          - {id: file, type: script, run: [cat, "${{ steps.text.path }}"]}
        result:
          lines: ${{ [steps.a.lines, steps.empty.lines] }}
          bytes: ${{ steps.bytes.data }}
          file: ${{ steps.file.text }}
          skipped: ${{ [steps.no.status, steps.no.data, steps.no.lines, steps.no.exit_code, steps.no.error] }}
        """
    )
    assert result == {"lines": [["x", "", "y"], []], "bytes": 7, "file": "a b", "skipped": ["skipped", *[None] * 4]}


def test_run_workflow_and_project_are_in_scope(project):
    reply = project.run(
        """
        steps:
          - {id: a, type: script, run: [touch, "${{ run.dir }}/made"]}
          - {id: b, type: script, run: [ls, "${{ run.dir }}"]}
        result: ${{ [run.id, steps.b.text, workflow.dir, project.dir] }}
        """
    )
    assert reply["result"] == [reply["run"], "made", str(project.dir / "workflows"), str(project.dir)]


def test_a_runaway_expression_is_stopped_while_other_calls_go_on(project):
    project.configure("limits: {expression_seconds: 1}")
    project.workflow("quick", "steps: [{id: a, type: value, value: 1}]")
    project.workflow(
        "slow",
        "steps: [{id: a, type: value, value: '${{ cel.bind(r, lists.range(9999), r.all(a, r.all(b, r.all(c, true)))) }}'}]",
    )
    run = project.call("workflow_start", workflow="slow", wait=0)["run"]
    assert project.call("quick")["result"] == 1
    error = project.call("workflow_status", run=run, wait=30)["error"]
    assert error["code"] == "expression_timeout"
    assert "limits.expression_seconds" in error["message"]


def test_a_number_for_a_text_input_of_a_schedule_is_taken_as_text(project):
    text = """
        inputs: {version: string}
        schedule: {cron: "0 9 * * *", inputs: {version: 1.10}}
        steps: [{id: a, type: value, value: 1}]
        """
    project.workflow("job", text)
    assert project.call("workflow_schedule", action="set", workflow="job")["waiting"][0]["kind"] == "consent"
