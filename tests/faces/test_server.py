"""The MCP server as a host meets it, in both eras of the protocol."""

import json
import queue
from functools import partial

import psutil
import pytest
from mcp_types import ToolListChangedNotification

from support.project import eventually
from support.scripts import until_exists
from support.wire import Wire

ONE = "steps: [{id: a, type: value, value: 1}]"
LONG = f"steps: [{{id: a, type: script, run: 'touch began; {until_exists('go')}; echo a >> log'}}, {{id: b, type: script, run: echo b >> log}}]"


def test_the_fixed_tools_are_small(project):
    tools = project.session.tools().values()
    assert sum(len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in tools) < 4600


def test_a_session_client_hears_of_a_new_file(project):
    heard = queue.Queue()

    async def on_message(message):
        heard.put(message)

    with project.connect("legacy", message_handler=on_message) as session:
        assert session.client.server_capabilities.tools.list_changed
        assert "fresh" not in session.tools()
        project.workflow("fresh", ONE)
        assert isinstance(heard.get(timeout=30), ToolListChangedNotification)
        assert "fresh" in session.tools()


def test_a_stateless_client_that_listens_hears_of_an_edit(project):
    project.workflow("edited", ONE)

    async def edit_and_listen(client):
        async with client.listen(tools_list_changed=True) as events:
            await client.list_tools()
            project.workflow("edited", f"description: New\n{ONE}")
            return type(await anext(aiter(events))).__name__

    with project.connect("auto") as session:
        assert session.client.protocol_version == "2026-07-28"
        assert project.portal.start_task_soon(edit_and_listen, session.client).result(30) == "ToolsListChanged"
        assert session.tools()["edited"].description == "New"


def test_a_later_start_lists_what_was_edited_meanwhile(project):
    project.workflow("child", ONE)
    project.workflow("parent", "steps: [{id: a, type: workflow, workflow: child}]")
    eventually(lambda: len(project.cli_json("list")["workflows"]) == 2)
    project.workflow("child", f"inputs: {{needed: string}}\n{ONE}")
    listed = project.cli_json("list")
    assert [each["file"] for each in listed["broken"]] == ["workflows/parent.yaml"]
    assert listed["workflows"][0]["input_schema"]["required"] == ["needed"]


def test_the_list_follows_an_edit_of_the_config(project):
    project.configure("agents: {helper: {system: Be brief}}")
    project.workflow("asks", "steps: [{id: a, type: agent, agent: helper, prompt: Hello}]")
    for _ in range(2):  # a file that was only just written is never taken from the saved list
        assert project.cli_json("list")["broken"] == []
    project.configure("agents: {}")
    assert project.cli_json("list")["broken"][0]["issues"][0]["code"] == "unknown_agent"


def test_a_call_reports_progress(project, era):
    project.workflow("long", LONG)
    seen = []

    async def on_progress(progress, total, message):
        seen.append((progress, message))
        project.write("go", "")

    with project.connect(era) as session:
        project.portal.call(partial(session.client.call_tool, "long", {}, progress_callback=on_progress))
    assert seen[0] == (1, "a running")
    assert "b succeeded" in seen[-1][1]
    assert [each[0] for each in seen] == list(range(1, len(seen) + 1))


def test_cancelling_a_call_cancels_its_run(project, era):
    project.workflow("long", LONG)
    with project.connect(era) as session:
        call = session.start_call("long")
        eventually((project.dir / "began").exists)
        call.cancel()
        eventually(lambda: session.call("workflow_status", status="cancelled")["runs"])


@pytest.mark.parametrize("leave", [Wire.close_input, Wire.terminate])
def test_a_server_that_stops_lets_its_step_finish_and_cancels_nothing(project, leave):
    project.workflow("long", LONG)
    wire = Wire(project)
    wire.send_call("long")
    eventually((project.dir / "began").exists)
    leave(wire)
    assert "error" in wire.receive()
    project.write("go", "")
    assert wire.process.wait(30) == 0
    assert project.read("log") == "a\n"
    [run] = project.call("workflow_status")["runs"]
    assert project.call("workflow_status", run=run["run"], wait=30)["status"] == "succeeded"
    assert project.read("log") == "a\nb\n"


def test_20_mb_is_filtered_with_a_reply_under_1_kb(project):
    rows = [{"id": number, "pad": "x" * 180} for number in range(100_000)]
    project.write("rows.json", json.dumps(rows))
    reply = project.run(
        """
        steps:
          - {id: rows, type: script, run: [cat, rows.json]}
          - {id: few, type: value, value: "${{ steps.rows.data.filter(r, r.id % 25000 == 1).map(r, r.id) }}"}
        """
    )
    assert reply == {"run": reply["run"], "status": "succeeded", "result": [1, 25001, 50001, 75001]}
    assert project.receipts(reply["run"])["rows"]["bytes"] > 20_000_000


def test_500_mb_passes_by_path_with_the_server_under_150_mb(project):
    project.env["SOME_TOKEN"] = "makes-it-scan-the-bytes"
    project.workflow(
        "big",
        """
        steps:
          - {id: make, type: script, run: [head, -c, 500000000, /dev/zero]}
          - {id: count, type: script, run: [wc, -c], stdin_file: "${{ steps.make.path }}"}
        """,
    )
    wire = Wire(project)
    assert wire.call("big")["result"].strip() == "500000000"
    assert wire.peak_memory() < 150_000_000
    for output in project.home.rglob("outputs/*"):
        output.unlink()


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("lists.range(5000).map(n, {'n': n, 'tags': ['é']})", "list(5000) of {n: number, tags: list(1) of text}"),
        ("lists.range(5000).map(n, '\"\\\\n😀').join('')", "text"),
        ("lists.range(5000).groupBy(n, n)", "map(5000) of list(1) of number"),
    ],
)
def test_a_large_result_is_a_preview_and_reads_back_whole_in_pages(project, expression, shape):
    reply = project.run(f"steps:\n- id: a\n  type: value\n  value: >\n    ${{{{ {expression} }}}}")
    assert reply["result_preview"]["shape"] == shape
    assert "workflow_read" in reply["next"]
    pages = [project.call("workflow_read", run=reply["run"])]
    while "next_offset" in pages[-1]:
        pages.append(project.call("workflow_read", run=reply["run"], offset=pages[-1]["next_offset"]))
    whole = project.cli("read", reply["run"]).stdout
    if shape == "text":
        assert "".join(page["value"] for page in pages) + "\n" == whole
    else:
        assert [each for page in pages for each in page["value"]] == list(json.loads(whole))
    assert len(pages) > 1


def test_an_item_too_large_or_too_deep_for_a_reply_is_previewed(project):
    project.write("deep.json", "[" * 300 + "]" * 300)
    reply = project.run(
        "steps: [{id: a, type: read_file, path: deep.json}, {id: b, type: script, run: seq 9999}]\nresult: ${{ steps.a.data }}"
    )
    assert reply["result_preview"]["bytes"] == 600
    page = project.call("workflow_read", run=reply["run"], expr="[steps.b.text, 1]")
    assert (page["value_preview"]["shape"], page["next_offset"]) == ("text", 1)
    for holder in ("[result]", "{'a': result}"):
        assert project.call("workflow_read", run=reply["run"], expr=holder)["value_preview"]["bytes"] == 600


def test_read_reaches_inputs_and_steps_of_a_failed_run_even_inside_repeats(project):
    run = project.run(
        """
        inputs: {n: integer}
        steps:
          - {id: g, type: group, for_each: [0, 1], steps: [{id: a, type: script, run: 'echo out$1; exit $1', args: ["${{ item }}"]}]}
        """,
        n=5,
    )["run"]
    read = partial(project.call, "workflow_read", run=run)
    assert read(expr="[inputs.n, steps.g.status, steps['g[1]/a'].text]") == {"value": [5, "failed", "out1"]}
    assert "steps['g[0]/a']" in read(expr="steps.a.text")["error"]["message"]
    assert [read(expr=expr)["error"]["code"] for expr in ("result", "1 +", "steps.zz")] == [
        "no_result",
        "bad_expression",
        "missing_key",
    ]


@pytest.mark.parametrize(
    ("tool", "arguments", "code"),
    [
        ("nothing", {}, "unknown_workflow"),
        ("workflow_read", {"run": "nope"}, "unknown_run"),
        ("workflow_read", {"run": 1}, "bad_arguments"),
        ("workflow_status", {"id": "x"}, "bad_arguments"),
        ("workflow_status", {"offset": -1}, "bad_arguments"),
        ("workflow_status", {"offset": 2**70}, "bad_arguments"),
        ("workflow_status", {"run": "x", "wait": -1}, "bad_arguments"),
        ("workflow_control", {"run": "x", "action": "pause"}, "bad_arguments"),
    ],
)
def test_a_bad_call_is_refused_with_a_code(project, tool, arguments, code):
    assert project.call(tool, **arguments)["error"]["code"] == code


def test_a_line_that_is_not_json_does_not_stop_the_server(project):
    project.workflow("one", ONE)
    wire = Wire(project)
    wire.process.stdin.write(b"\xff{ not json\n")
    assert wire.call("one")["result"] == 1
    assert psutil.Process(wire.process.pid).is_running()
