"""Composing: drafts, plans and saves."""

import json
import re

import pytest

from support import toolboxes
from support.people import consent
from support.web import Reply, Web

PURE = "inputs: {n: integer}\nsteps: [{id: a, type: value, value: '${{ inputs.n * 2 }}'}]"
COMMENTED = """
    # Says hello.
    description: Greets.
    steps:
      - id: a   # the only step
        type: script
        run: [echo, 1.10]
"""


def compose(project, definition, **more):
    return project.call("workflow_compose", definition=definition, **more)


def test_a_draft_runs_nothing_outlives_the_server_and_needs_no_consent_if_it_is_pure(project):
    reply = compose(project, PURE)
    assert (reply["plan"], reply["powers"], "needs_consent" in reply) == (["a: value"], [], False)
    assert project.call("workflow_status") == {"runs": []}
    project.restart()
    assert project.call("workflow_start", draft=reply["draft"], inputs={"n": 4})["result"] == 8
    assert project.call("workflow_start", draft="d0")["error"]["code"] == "unknown_draft"


def test_a_draft_is_checked_again_at_its_start(project):
    project.workflow("double", PURE)
    draft = compose(project, "steps: [{id: a, type: workflow, workflow: double, inputs: {n: 1}}]")["draft"]
    project.workflow("double", "expose: false\n" + PURE)
    assert project.call("workflow_start", draft=draft)["issues"][0]["code"] == "not_exposed"


def test_issues_have_the_lines_of_the_text_as_it_was_sent_and_an_object_has_paths(project):
    [issue] = compose(project, "```yaml\nsteps:\n- id: a\n  type: value\n  value: 1\n  timout: 5\n```")["issues"]
    assert (issue["line"], issue["path"]) == (6, "steps.0.timout")
    [issue] = compose(project, {"steps": [{"id": "a", "type": "value", "value": 1, "timout": 5}]})["issues"]
    assert issue["repair"] == [{"op": "move", "from": "/steps/0/timout", "path": "/steps/0/timeout"}]


def test_the_example_in_the_tools_description_is_a_valid_workflow(project):
    description = project.session.tools()["workflow_compose"].description
    reply = compose(project, re.search(r"^inputs:.*^result:.*?$", description, re.S | re.M)[0], dry_run=True)
    assert (reply["powers"], "warnings" in reply) == (["script", "http:example.com"], False)


def test_the_plan_reads_as_an_outline(project):
    reply = compose(
        project,
        """
        steps:
          - {id: files, type: list_files, glob: "docs/*.md"}
          - id: each
            type: group
            for_each: steps.files.data
            steps:
              - {id: count, type: script, run: [wc, -w, "${{ item }}", "a b"], retry: 2}
            on_error: [{id: tell, type: http, url: "https://example.com/oops", json: {}}]
          - {id: ok, type: approval, needs: [files], when: size(steps.files.data) > 9, message: Many files}
        finally: [{id: tidy, type: script, run: "rm a\\nrm b"}]
        """,
    )
    assert reply["plan"] == [
        "files: list_files docs/*.md",
        "each (for each of steps.files.data): group",
        "  count (retried): script wc -w ${{ item }} 'a b'",
        "  on error:",
        "    tell: http POST https://example.com/oops",
        "ok (after files; if size(steps.files.data) > 9): approval Many files",
        "finally:",
        "  tidy: script bash: rm a\n        rm b",
    ]
    assert reply["powers"] == ["read:docs/**", "script:wc", "http:example.com", "script"]


def test_a_dry_run_keeps_nothing(project):
    project.configure("policy: {grant: [save]}")
    assert "draft" not in compose(project, PURE, dry_run=True)
    assert compose(project, PURE, name="double", dry_run=True)["powers"] == ["save"]
    assert not (project.dir / "workflows").exists()


def test_a_save_waits_for_consent_keeps_the_comments_and_is_a_tool_at_once(project):
    waiting = compose(project, COMMENTED, name="Say Hello")
    assert waiting["waiting"][0]["kind"] == "consent"
    assert "say_hello" not in project.session.tools()
    project.restart()
    reply, shown = consent(project, waiting)
    assert reply["result"]["file"] == "workflows/say_hello.yaml"
    assert "- save\n- script:echo" in shown
    assert project.read("workflows/say_hello.yaml").startswith(
        "# Says hello.\ndescription: Greets.\nsteps:\n  - id: a   # the"
    )
    assert project.call("say_hello")["result"] == "1.10"


def test_an_object_is_saved_as_tidy_yaml_that_means_the_same(project):
    project.configure("policy: {grant: [save]}")
    odd = {"z": ["1e3", "0o7", "no", "", "null"], "a": "two\nlines\n", "200": "${{ true ? 'x' : 'y' }}", "n": 1e30}
    saved = compose(project, {"steps": [{"value": odd, "type": "value", "id": "a"}], "description": "Odd."}, name="odd")
    assert saved["saved"] == "odd"
    text = project.read("workflows/odd.yaml")
    assert text.startswith("description: Odd.\nsteps:\n  - id: a\n    type: value\n    value:\n      z: [")
    assert "a: |\n        two\n        lines\n" in text
    assert project.call("odd")["result"] == odd | {"200": "x"}


def test_replacing_needs_the_base_and_always_consent_and_keeps_the_old_version(project):
    project.configure("policy: {grant: [save]}")
    version = compose(project, PURE, name="double")["version"]
    triple = PURE.replace("* 2", "* 3")
    for base in ({}, {"base": "00000000"}):
        error = compose(project, triple, name="double", **base)["error"]
        assert (error["code"], version in error["message"]) == ("conflict", True)
    _, shown = consent(project, compose(project, triple, name="double", base=version), remember=True)
    assert "+steps: [{id: a, type: value, value: '${{ inputs.n * 3 }}'}]" in shown
    assert project.call("double", n=1)["result"] == 3
    assert "* 2" in str(project.call("workflow_catalog", name=f"double@{version}"))


def test_a_replaced_file_keeps_its_permissions(project):
    file = project.workflow("double", "# mine")
    file.chmod(0o600)
    consent(
        project, compose(project, PURE, name="double", base=project.call("workflow_catalog", name="double")["version"])
    )
    assert (file.read_text().strip(), file.stat().st_mode & 0o777) == (PURE, 0o600)


def test_an_approved_save_never_overwrites_an_edit_made_while_it_waited(project):
    waiting = compose(project, PURE, name="double")
    project.workflow("double", "# mine")
    assert consent(project, waiting)[0]["error"]["code"] == "conflict"
    assert project.read("workflows/double.yaml") == "# mine"


@pytest.mark.parametrize("name", ["workflow_start", "x" * 41, "..."])
def test_a_name_that_cannot_be_a_tool_is_refused(project, name):
    assert compose(project, PURE, name=name)["error"]["code"] == "bad_name"


def test_past_the_limit_workflows_have_no_tool_but_can_be_found_and_started(project):
    for number in range(42):
        project.workflow(f"w{number:02}", f"description: Number {number}\n{PURE}")
    assert len([name for name in project.session.tools() if "workflow_" not in name]) == 40
    assert "workflow_catalog" in project.session.client.instructions
    assert "w41" in str(project.call("workflow_catalog", query="w41"))
    assert project.call("workflow_start", workflow="w41", inputs={"n": 1})["result"] == 2


def test_a_mistake_in_a_draft_is_fixed_without_repeating_what_succeeded(project):
    project.configure("policy: {grant: ['http:127.0.0.1']}")
    with Web() as web:
        web.on("/", Reply({"id": 7}))
        text = f"steps: [{{id: a, type: http, url: '{web.url}/', json: {{}}}}]\nresult: ${{{{ steps.a.data.%s }}}}"
        failed = project.call("workflow_start", draft=compose(project, text % "idd")["draft"])
        assert (
            project.call("workflow_start", draft=compose(project, text % "id")["draft"], reuse=failed["run"])["result"]
            == 7
        )
        assert len(web.requests) == 1


@pytest.mark.parametrize(
    ("definition", "limit"),
    [
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(20)),
            "limits.file_bytes",
        ),
        ("steps: " + "[" * 10_000, "limits.depth"),
        ({"steps": [{"id": "a", "type": "value", "value": "x" * 2**20}]}, "limits.file_bytes"),
    ],
    ids=["alias bomb", "brackets", "large object"],
)
def test_an_outsize_definition_is_refused_by_the_limits_name(project, definition, limit):
    assert limit in compose(project, definition)["issues"][0]["message"]


def test_a_tools_arguments_are_checked_against_its_real_schema_before_any_step_runs(project):
    project.configure(json.dumps({"mcp_servers": {"box": toolboxes.stdio_entry("stateless")}}))
    text = "steps:\n- {id: a, type: script, run: touch made}\n- {id: b, type: tool, tool: box.say, args: {txt: hi}}"
    for issues in (compose(project, text)["issues"], project.issues(text)):
        assert {(each["line"], "`text`" in each["message"]) for each in issues} == {(3, True)}
    assert not (project.dir / "made").exists()


@pytest.mark.parametrize(
    ("definition", "value"),
    [
        ("steps:\n- id: a\n  type: value\n  value: |\n    a\n     \n    b\n", "a\n \nb\n"),
        ("steps:\n- id: a\n  type: value\n  value: |+\n    x\n\n\n", "x\n\n\n"),
        ("steps:\n- id: a\n  type: value\n  value: |\n    x", "x"),
        (
            {"steps": [{"id": "a", "type": "value", "value": ["a\x85\n", " b\n\n", "\tc"]}]},
            ["a\x85\n", " b\n\n", "\tc"],
        ),
    ],
)
def test_a_saved_file_means_exactly_what_was_sent(project, definition, value):
    project.configure("policy: {grant: [save]}")
    compose(project, definition, name="exact")
    assert project.call("exact")["result"] == value


def test_a_json_file_is_left_alone_if_nothing_changed_and_else_gives_way_to_yaml(project):
    text = '{"steps": [{"id": "a", "type": "script", "run": ["echo", 1.10]}]}\n'
    project.write("workflows/j.json", text)
    version = compose(project, text, name="j")["version"]
    assert project.read("workflows/j.json") == text
    consent(project, compose(project, "steps: [{id: a, type: script, run: [echo, 010]}]", name="j", base=version))
    assert ([path.name for path in (project.dir / "workflows").iterdir()], project.call("j")["result"]) == (
        ["j.yaml"],
        "010",
    )
