"""What a host is told about each workflow: its prompt, its annotations and its output schema."""

import json

import jsonschema
import pytest
from mcp import MCPError
from mcp_types import PromptReference

from support.scripts import until_exists

ONE = "steps: [{id: a, type: value, value: 1}]"
GREET = """
    description: Greets someone.
    inputs:
      times: {type: integer, default: 1}
      name: {type: string, description: Who it is}
    steps: [{id: a, type: value, value: "${{ inputs.name }}"}]
"""


def prompt_text(session, name, /, **arguments):
    [message] = session.portal.call(session.client.get_prompt, name, arguments).messages
    return message.content.text


def test_each_exposed_workflow_is_a_prompt(project, era):
    project.workflow("greet", GREET)
    project.workflow("hidden", f"expose: false\n{ONE}")
    project.workflow("broken", "steps: 1")
    with project.in_process(era) as session:
        [prompt] = project.portal.call(session.client.list_prompts).prompts
        text = prompt_text(session, "greet", name='007 "x"', times="2")
    assert (prompt.name, prompt.description) == ("greet", "Greets someone.")
    assert [(each.name, each.required, each.description) for each in prompt.arguments] == [
        ("name", True, "Who it is"),
        ("times", False, "integer"),
    ]
    assert "`greet`" in text
    assert json.loads(text.splitlines()[-1]) == {"name": '007 "x"', "times": 2}


def test_the_prompt_of_a_workflow_with_no_tool_goes_through_workflow_start(project):
    project.configure("limits: {tools: 1}")
    project.workflow("first", ONE)
    project.workflow("greet", GREET)
    text = prompt_text(project.session, "greet", name="Ada", times="")
    assert "`workflow_start`" in text
    assert project.call("workflow_start", **json.loads(text.splitlines()[-1]))["result"] == "Ada"


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [("gret", {}, "no prompt"), ("greet", {}, "needs a value for: name"), ("greet", {"nme": "x"}, "not an input")],
)
def test_a_bad_prompt_request_says_why(project, name, arguments, reason):
    project.workflow("greet", GREET)
    with pytest.raises(MCPError, match=reason):
        prompt_text(project.session, name, **arguments)


def test_a_prompts_argument_completes_from_its_schema(project):
    project.workflow(
        "deploy", f"inputs: {{to: {{enum: [staging, Stable, prod]}}, force: boolean, note: string}}\n{ONE}"
    )

    def complete(name, value):
        reference = PromptReference(type="ref/prompt", name="deploy")
        return project.portal.call(
            project.session.client.complete, reference, {"name": name, "value": value}
        ).completion.values

    assert [complete("to", "sta"), complete("force", ""), complete("note", "")] == [
        ["staging", "Stable"],
        ["true", "false"],
        [],
    ]


def test_a_list_of_types_is_offered_in_the_form_that_every_host_takes(project):
    project.workflow("either", f"inputs: {{n: {{type: [integer, 'null']}}}}\n{ONE}")
    assert project.session.tools()["either"].input_schema["properties"]["n"] == {
        "anyOf": [{"type": "integer"}, {"type": "null"}]
    }


def test_an_answer_may_be_any_json(project):
    run = project.run("steps: [{id: q, type: ask, message: Rows, schema: array}]")["run"]
    assert project.call("workflow_answer", run=run, answer=[[1, None]])["result"] == [[1, None]]


def test_a_model_may_ask_for_a_schedule_but_not_set_one(project):
    project.workflow("one", ONE)
    for cron in ("0 9 * * *", ["0 9 * * 1", "0 17 * * 5"]):
        reply = project.call("workflow_schedule", action="set", workflow="one", cron=cron, timezone="Europe/Paris")
        assert reply["waiting"][0]["kind"] == "consent"
    assert project.call("workflow_schedule", action="list")["schedules"] == []


def test_annotations_claim_only_what_the_powers_prove_and_listing_starts_nothing(project):
    project.write("flowtool.yaml", "mcp_servers: {s: {command: touch, args: [started]}}")
    write, script = (
        "{id: w, type: write_file, path: a, content: x}",
        "{id: s, type: script, run: [ls], idempotent: true}",
    )
    expected = {
        "pure": ("{id: a, type: value, value: 1}, {id: b, type: ask, message: Which}", True, False),
        "reads": ("{id: a, type: read_file, path: a}, {id: b, type: list_files, glob: '*'}", True, False),
        "writes": (write, False, False),
        "runs": (script, False, True),
        "fetches": ("{id: a, type: http, url: 'http://127.0.0.1/'}", False, True),
        "calls": ("{id: a, type: tool, tool: s.t}", False, True),
        "thinks": ("{id: a, type: model, prompt: Hello}", False, True),
        "delegates": ("{id: a, type: agent, prompt: Hello}", False, True),
        "judged": ("{id: a, type: value, value: 1, verify: {judge: It is small}}", False, True),
        "routed": (
            "{id: a, type: branch, input: x, cases: [{judge: It is small, steps: [{id: b, type: value, value: 1}]}]}",
            False,
            True,
        ),
        "remembers": ("{id: a, type: remember, values: {n: 1}}", False, False),
        "in_a_handler": (f"{{id: a, type: value, value: 1, on_error: [{script}]}}", False, True),
        "in_a_cleanup": (
            f"{{id: g, type: group, steps: [{{id: a, type: value, value: 1}}], finally: [{write}]}}",
            False,
            False,
        ),
        "parent": ("{id: a, type: workflow, workflow: reads}", True, False),
        "grandparent": ("{id: a, type: workflow, workflow: parent}", True, False),
    }
    for name, (steps, *_) in expected.items():
        project.workflow(name, f"steps: [{steps}]")

    def hints(name):
        annotations = project.session.tools()[name].annotations
        return annotations.read_only_hint, annotations.open_world_hint

    assert {name: hints(name) for name in expected} == {name: each[1:] for name, each in expected.items()}
    project.workflow("reads", f"steps: [{script}]")
    assert hints("grandparent") == (False, True)
    assert not (project.dir / "started").exists()


def test_only_the_fixed_tools_that_read_say_so(project):
    tools = project.session.tools()
    reading = {name for name, tool in tools.items() if tool.annotations and tool.annotations.read_only_hint}
    assert reading == {"workflow_catalog", "workflow_status", "workflow_read"}
    assert len(tools) == 8


def test_the_output_schema_admits_every_state_of_a_reply(project):
    project.configure("limits: {call_seconds: 1}")
    project.workflow("plain", ONE)
    project.workflow(
        "typed",
        f"""
        inputs: {{how: string}}
        output_schema:
          type: object
          required: [rows]
          properties: {{rows: {{type: array, items: {{$ref: "#/$defs/row"}}}}}}
          $defs:
            row: {{type: [integer, object], properties: {{inner: {{$ref: "#/$defs/row"}}, id: {{type: string, pattern: "(?i)a"}}}}}}
        steps:
          - {{id: ask, type: ask, message: Go, when: inputs.how == 'waiting'}}
          - {{id: slow, type: script, run: '{until_exists("go")}', when: inputs.how == 'running'}}
          - {{id: fail, type: stop, error: no, when: inputs.how == 'failed'}}
          - {{id: rows, type: value, value: "${{{{ lists.range(inputs.how == 'large' ? 9000 : 2) }}}}"}}
          - {{id: out, type: value, value: {{rows: "${{{{ steps.rows.data }}}}"}}}}
        """,
    )
    tools = project.session.tools()
    assert tools["plain"].output_schema is None
    schema = tools["typed"].output_schema
    replies = {how: project.call("typed", how=how) for how in ("small", "large", "waiting", "failed", "running", 5)}
    project.write("go", "")
    project.workflow("typed", "steps: 1")
    replies["broken"] = project.call("typed")
    for reply in replies.values():
        jsonschema.validate(reply, schema)
    keys = ("result", "result_preview", "waiting", "error", "next", "error", "issues")
    assert all(key in reply for key, reply in zip(keys, replies.values(), strict=True))
    for misfit in ({}, {"rows": ["text"]}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"result": misfit}, schema)
    assert "pattern" not in json.dumps(schema)


def test_a_result_that_masking_made_unfit_still_reaches_the_client(project):
    project.env["SOME_KEY"] = "hidden-colour"
    project.workflow(
        "colour",
        "output_schema: {enum: [hidden-colour]}\nsteps: [{id: a, type: script, run: 'echo \\\"$SOME_KEY\\\"'}]",
    )
    project.session.tools()
    reply = project.call("colour")
    assert (reply["status"], reply["result_preview"]["head"]) == ("succeeded", "***…")
    assert project.call("workflow_read", run=reply["run"]) == {"value": "***"}
