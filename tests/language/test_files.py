"""Finding, naming and reading workflow files and configs."""

import json

import pytest

ONE = "steps: [{id: a, type: value, value: %s}]"


def test_the_project_wins_over_the_user_and_configs_add_folders(project):
    project.workflow("both", ONE % "project")
    project.write(project.home / "workflows/both.yaml", ONE % "user")
    project.write(project.home / "workflows/mine.yml", ONE % "user")
    project.write(
        "more/Extra-One.JSON", json.dumps({"steps": [{"id": "a", "type": "value", "value": "😀"}]}, indent="\t")
    )
    project.write("flowtool.yaml", "workflow_dirs: [more]")
    project.write("workflows/both.test.yaml", "[]")
    project.write("workflows/deeper/hidden.yaml", ONE % 1)
    assert [name for name in project.session.tools() if "workflow_" not in name] == ["both", "extra_one", "mine"]
    assert [project.call(name)["result"] for name in ("both", "mine", "extra_one")] == ["project", "user", "😀"]


def test_an_edit_counts_from_the_next_call_and_so_does_one_to_a_child(project):
    project.workflow("parent", "steps: [{id: a, type: workflow, workflow: child}]")
    for number in range(5):
        project.workflow("child", ONE % number)
        assert project.call("parent")["result"] == number
    (project.dir / "workflows/child.yaml").unlink()
    assert project.call("parent")["issues"][0]["code"] == "unknown_workflow"


BROKEN = {
    "syntax": ("steps: [", "bad_yaml"),
    "empty": ("", "bad_value"),
    "bad_schema": ("inputs: {a: {type: strnig}}\n" + ONE % 1, "bad_schema"),
    "remote_schema": ("inputs: {a: {$ref: 'file:///dev/null'}}\n" + ONE % 1, "bad_schema"),
    "odd_input": ("inputs: {'a b': string}\n" + ONE % 1, "bad_name"),
    "x" * 41: (ONE % 1, "bad_name"),
    "日本語": (ONE % 1, "bad_name"),
    "workflow_read": (ONE % 1, "bad_name"),
    "surrogate": ('description: "\\ud800"\n' + ONE % 1, "bad_yaml"),
    "latin": ("description: caf\xe9\n".encode("latin-1"), "bad_encoding"),
    "huge": ("#" * 2**21, "too_large"),
    "my_good": (ONE % 1, "repeated_name"),
}


def test_a_broken_file_hides_no_other_and_the_list_says_why(project):
    for name, (content, _) in BROKEN.items():
        project.write(f"workflows/{name}.yaml", content)
    project.workflow("My Good", ONE % 1)
    tools = project.session.tools()
    assert [name for name in tools if "workflow_" not in name] == ["my_good"]
    assert "CEL" in tools["workflow_read"].description
    reasons = {each["file"]: each["issues"][0]["code"] for each in project.cli_json("list")["broken"]}
    assert reasons == {f"workflows/{name}.yaml": code for name, (_, code) in BROKEN.items()}


def test_a_file_saved_on_windows_reads_the_same(project):
    text = "steps:\n  - id: a\n    type: script\n    run: |\n      echo one\n      echo two\n"
    project.write("workflows/saved.yaml", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert project.call("saved")["result"] == "one\ntwo"


def test_anchors_and_merge_keys_work(project):
    text = "steps:\n- &echo {id: a, type: script, run: [echo, 1.10]}\n- {<<: *echo, id: b}"
    assert project.result(text) == "1.10"


def test_misspelt_misplaced_and_repeated_keys_are_issues_with_their_lines(project):
    issues = project.issues(
        """
        descripton: typo
        steps:
          - id: a
            type: script
            run: touch ran
            timout: 5
            retry: {atempts: 2}
            run: again
          - {id: b, type: value, value: "${{ steps.c.data }} ${{ steps.a.txet }}", as: row}
        """
    )
    assert sorted((each["line"], each["code"]) for each in issues) == [
        (1, "unknown_key"),
        (6, "unknown_key"),
        (7, "unknown_key"),
        (8, "repeated_key"),
        (9, "misplaced_key"),
        (9, "unknown_field"),
        (9, "unknown_step"),
    ]
    assert not (project.dir / "ran").exists()


INPUTS = """
    description: Greets.
    inputs:
      name: string
      times: {type: integer, default: 2, minimum: 1}
      note: {type: string, required: false}
    steps: [{id: a, type: value, value: "${{ inputs }}"}]
"""


def test_inputs_become_the_tools_schema(project):
    project.workflow("greet", INPUTS)
    tool = project.session.tools()["greet"]
    assert tool.description == "Greets."
    assert tool.input_schema == {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "times": {"type": "integer", "default": 2, "minimum": 1, "description": "(default 2, minimum 1)"},
            "note": {"type": "string"},
        },
        "required": ["name"],
        "additionalProperties": False,
    }
    assert project.call("greet", name="a", times=None)["result"] == {"name": "a", "times": 2, "note": None}


def test_all_bad_arguments_are_refused_at_once(project):
    error = project.run(INPUTS, nme="a", times=0)["error"]
    assert error["code"] == "bad_arguments"
    for part in ("`nme` is not an input", "`name` is required", "`times`: 0 is less than"):
        assert part in error["message"]
    assert project.call("workflow_status") == {"runs": []}


def test_an_unexposed_workflow_is_only_for_workflows_and_the_cli(project):
    project.workflow("inner", "expose: false\n" + ONE % 5)
    assert "inner" not in project.session.tools()
    assert project.call("inner")["error"]["code"] == "not_exposed"
    assert project.call("workflow_start", workflow="inner")["error"]["code"] == "not_exposed"
    assert project.result("steps: [{id: a, type: workflow, workflow: inner}]") == 5
    assert project.cli("run", "inner").stdout == "5\n"


@pytest.mark.parametrize("key", ["limits", "policy"])
def test_only_the_user_sets_limits_and_policy_and_a_broken_config_hides_no_tool(project, key):
    project.workflow("fine", ONE % 1)
    project.write("flowtool.yaml", f"workflow_dirs: []\n{key}: {{}}")
    assert "fine" in project.session.tools()
    [issue] = project.call("fine")["issues"]
    assert (issue["code"], issue["file"], issue["line"]) == ("misplaced_key", "flowtool.yaml", 2)


@pytest.mark.parametrize(
    ("limit", "steps"),
    [
        ("items: 2", "{id: a, type: value, for_each: [1, 2, 3], value: 1}"),
        ("output_bytes: 1MB", "{id: a, type: script, run: 'yes'}"),
        (
            "read_bytes: 10 KiB",
            "{id: a, type: script, run: seq 9999}, {id: b, type: value, value: '${{ steps.a.text }}'}",
        ),
        ("steps: 1", "{id: a, type: value, value: 1}, {id: b, type: value, value: 1}"),
        ("depth: 4", "{id: a, type: value, value: [[[1]]]}"),
        ("file_bytes: 20", "{id: a, type: value, value: 1}"),
    ],
)
def test_each_limit_is_a_setting_and_its_refusal_names_it(project, limit, steps):
    project.configure(f"limits: {{{limit}}}")
    reply = project.run(f"steps: [{steps}]")
    assert f"limits.{limit.partition(':')[0]}" in (reply.get("error") or reply["issues"][0])["message"]


def test_state_is_private_and_outside_the_project(project):
    project.result("steps: [{id: a, type: script, run: seq 9999}]\nresult: 1")
    [state] = (project.home / "state").iterdir()
    assert state.stat().st_mode & 0o777 == 0o700
    assert [path.name for path in project.dir.iterdir()] == ["workflows"]


@pytest.mark.parametrize(
    ("text", "words"), [("steps:\n\t- id: a\n", "a tab"), ("inputs:\xa0\n  a: string\nsteps: []", "no-break")]
)
def test_a_space_that_is_not_one_is_named(project, text, words):
    project.write("workflows/odd.yaml", text.encode())
    assert words in project.call("odd")["issues"][0]["message"]


def test_check_finds_a_bad_cron_line(project):
    project.workflow("timed", "description: Timed.\nschedule: 61 * * * *\n" + ONE % 1)
    [issue] = project.cli_json("check")["issues"]
    assert (issue["code"], issue["line"]) == ("bad_cron", 2)
