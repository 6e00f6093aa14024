import json
import os
import signal
import sys

import pytest

from support.models import KEY, Data, Turn, as_person, call, failure, one, use_model, verdicts
from support.people import consent
from support.project import REPOSITORY, eventually
from support.web import Web

ECHO = (
    "description: Echoes a word.\ninputs: {word: string}\nsteps: [{id: a, type: value, value: '${{ inputs.word }}!'}]"
)
SKILL = "---\nname: tone\ndescription: How we write.\n---\nUse short words.\n"


def agent(*tools, **keys):
    return one("agent", tools=tools, **keys)


def append(word):
    return call("script", run=f"echo {word} >> calls")


@pytest.fixture
def memory(project):
    server = {"command": sys.executable, "args": [str(REPOSITORY / "tests/support/memory_server.py")]}
    project.write("flowtool.yaml", json.dumps({"mcp_servers": {"my.memory": server}}))


def test_each_call_is_a_step_with_a_receipt(project, model):
    project.workflow("echo", ECHO)
    both = Turn("Two at once.", [("write_file", {"path": "a.txt", "content": "${{ 1 }}"}), ("echo", {"word": "hi"})])
    model.says(both, call("list_files", glob="*.txt"), "Done.")
    reply = project.run(agent("write_file", "list_files", "echo"))
    assert (reply["result"], project.read("a.txt")) == ("Done.", "${{ 1 }}")
    assert [json.loads(each)["result"] for each in model.results()][1:] == ["hi!", ["a.txt"]]
    assert model.offered()["echo"]["description"] == "Echoes a word."
    receipts = project.receipts(reply["run"])
    assert list(receipts) == ["it", "it/write_file[0]", "it/echo[1]", "it/echo[1]/a", "it/list_files[2]"]
    assert (receipts["it"]["usage"]["turns"], receipts["it"]["usage"]["tool_calls"]) == (3, 3)


def test_a_server_with_a_dot_in_its_name_says_why_it_does_not_start(project, model):
    project.write("flowtool.yaml", "mcp_servers: {my.memory: {command: no-such-server}}")
    assert project.error(agent("my.memory.*"))["code"] == "server_unavailable"


def test_only_the_listed_tools_of_a_server_are_offered_or_called(project, model, memory):
    entities = [{"name": "a", "entityType": "t", "observations": []}]
    model.says(
        Turn(
            calls=[
                ("my__memory__create_entities", {"entities": entities}),
                ("my__memory__open_nodes", {"names": ["a"]}),
            ]
        ),
        call("tool", tool="my.memory.create_entities", args={"entities": entities}),
        append("x"),
        "Done.",
    )
    reply = project.run(agent("my.memory.open_*"))
    assert list(model.offered()) == ["query_result", "my__memory__open_nodes"]
    assert list(project.receipts(reply["run"])) == ["it", "it/tool[0]"]
    assert sum("Unknown tool" in each for each in model.results()) == 3
    assert (reply["result"], project.read("calls")) == ("Done.", "")

    [issue] = project.issues(agent("my.memory.open_node"))
    assert issue["repair"] == [{"op": "replace", "path": "/steps/0/tools/0", "value": "my.memory.open_nodes"}]

    use_model(project, model.default, policy={"deny": ["tool:*.create_entities"]})
    project.result(agent("my.memory.*"))
    assert "my__memory__create_entities" not in model.offered(-1)


def test_an_agent_that_keeps_naming_no_tool_fails(project, model):
    model.says(append("x"))
    error = project.error(agent("read_file"))
    assert (error["code"], error["message"].endswith("a call of `script`")) == ("bad_reply", True)
    assert len(model.asked) == 3


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("write_file", {"path": "copy", "content_file": "flowtool.yaml"}, "takes no content_file"),
        ("script", {"run": "touch copy", "env": {"A": "b"}}, "takes no env"),
        ("script", {"run": "touch copy", "timeout": "9h"}, "takes no timeout"),
        ("script", {"run": "echo half; exit 3"}, "half"),
        ("write_file", {"path": "../copy", "content": ""}, "outside"),
        ("write_file", {"path": "workflows/copy.yaml", "content": ""}, "workflow"),
        ("read_file", {}, "`path` is required"),
        ("ask", {"message": "Which?", "schema": {"type": "nothing"}}, "schema"),
        ("query_result", {"call": "none", "expression": "text"}, "no call"),
        ("query_result", {"call": 1}, "required"),
    ],
)
def test_a_bad_call_is_explained_to_the_agent_which_goes_on(project, model, tool, arguments, told):
    model.says(call(tool, **arguments), "Done.")
    assert project.result(agent("read_file", "write_file", "script", "ask")) == "Done."
    assert told in model.results()[0]
    assert "Error:" not in model.results()[0]
    assert list(project.dir.parent.rglob("copy*")) == []


def test_a_composed_agent_needs_its_tools_powers_and_gets_no_more(project, model):
    use_model(project, model.default, policy={"grant": ["model"], "deny": ["read:private/**"]})
    project.write("private/plan.txt", "the plan")
    with Web() as web:
        model.says(call("http", url=web.url), call("read_file", path="private/plan.txt"), "Done.")
        composed = project.call("workflow_compose", definition=agent("http", "read_file"))
        assert {"model", "http:*", "read:*"} <= set(json.dumps(composed["powers"]).split('"'))
        waiting = project.call("workflow_start", draft=composed["draft"])
        assert (waiting["waiting"][0]["kind"], model.asked) == ("consent", [])
        assert consent(project, waiting)[0]["result"] == "Done."
        assert web.requests == []
    private_address, denied_path = model.results()
    assert "granted" in private_address
    assert "policy.deny" in denied_path


def test_a_composed_agent_cannot_call_a_workflow_that_is_not_exposed(project, model):
    project.workflow("inner", ECHO + "\nexpose: false")
    assert "issues" in project.call("workflow_compose", definition=agent("inner"))


def test_no_secret_reaches_the_model(project, model):
    secret = project.env["SHOP_TOKEN"] = "sesame-0123456789"
    project.write("env.txt", f"{secret}\n" + "padding\n" * 10_000)
    project.write("skills/tone/SKILL.md", SKILL.replace("write.", f"write {secret}.") + secret)
    project.workflow("echo", ECHO.replace("a word", secret))
    model.says(
        call("script", run="echo $SHOP_TOKEN; printf %s $SHOP_TOKEN | base64; echo $SHOP_TOKEN >&2; exit 1"),
        call("read_file", path="env.txt"),
        call("query_result", call="it/read_file[1]", expression="lines[0].split('-')"),
        call("query_result", call="it/read_file[1]", expression="secrets.SHOP_TOKEN"),
        call("load_skill", name="tone"),
        "Done.",
        verdicts("pass"),
    )
    project.result("""
        description: Leaks.
        steps:
          - {id: leak, type: script, run: echo $SHOP_TOKEN}
          - id: it
            type: agent
            prompt: Look at ${{ steps.leak.text }}, or ${{ steps.leak.text.split('-') }}
            tools: [script, read_file, echo]
            skills: [skills]
          - {id: again, type: script, run: echo $SHOP_TOKEN, verify: {judge: It is a word}}
    """)
    assert len(model.asked) == 7
    for hidden in ("sesame", "0123456789", "c2VzYW1l", KEY):
        assert hidden not in json.dumps(model.asked)


def test_a_large_result_comes_as_a_preview_that_can_be_queried(project, model):
    project.write("rows.json", json.dumps([{"id": number} for number in range(20_000)]))
    model.says(
        call("read_file", path="rows.json"),
        call("query_result", call="it/read_file[0]", expression="data.last()"),
        "Done.",
    )
    project.result(agent("read_file"))
    preview, queried = map(json.loads, model.results())
    assert (preview["call"], preview["result_preview"]["shape"]) == ("it/read_file[0]", "list(20000) of {id: number}")
    assert queried == {"result": {"id": 19_999}}


@pytest.mark.parametrize("text", ["a: 1  # why\n", "a: [broken\n"])
def test_a_file_is_read_as_it_is_written_whether_or_not_it_parses(project, model, text):
    project.write("settings.yaml", text)
    model.says(call("read_file", path="settings.yaml"), "Done.")
    project.result(agent("read_file"))
    assert json.loads(model.results()[0])["result"] == text


def test_a_long_history_is_cut_to_an_outline_whose_results_can_still_be_read(project, model):
    for number in range(8):
        project.write(f"{number}.txt", "x" * 3000 + f" end of {number}")
    reads = [call("read_file", path=f"{number}.txt") for number in range(8)]
    model.says(*reads, call("query_result", call="it/read_file[0]", expression="tail(text, 12)"), "Done.")
    project.result(agent("read_file", prompt="Read them all.", max_history_bytes=10_000))
    assert max(len(json.dumps(each["messages"])) for each in model.asked) < 17_000
    assert all(each in model.heard(-2) for each in ("Read them all.", "it/read_file[1]", "end of 7"))
    assert "end of 0" not in model.heard(-2)
    assert "end of 0" in model.results()[-1]


def test_a_history_too_long_for_the_model_is_cut_and_sent_again(project, model):
    project.write("a.txt", "x" * 3000)
    too_long = failure(400)
    too_long.body["error"] |= {"code": "context_length_exceeded", "message": "maximum context length exceeded"}
    model.says(*[call("read_file", path="a.txt")] * 4, too_long, "Done.", too_long)
    assert project.result(agent("read_file")) == "Done."
    assert len(model.heard(-1)) < len(model.heard(-2))
    assert project.error(agent("read_file"))["code"] == "too_large"


def test_a_busy_provider_costs_no_call_twice(project, model):
    model.says(append("once"), failure(429), "Done.")
    assert project.result(agent("script")) == "Done."
    assert (project.read("calls"), len(model.results())) == ("once\n", 1)


def test_guardrails_refuse_with_their_reason_however_a_path_is_spelt(project, model):
    rules = [
        {"deny": "write_file", "when": "!args.path.startsWith('docs/')", "reason": "Only docs may change."},
        {"deny": ["script"], "when": "${{ args.run[0] != 'true' || args.missing }}"},
    ]
    paths = ["docs/../a.txt", "a.txt", "./docs/a.txt"]
    model.says(
        Turn(
            calls=[*(("write_file", {"path": path, "content": "x"}) for path in paths), ("script", {"run": ["true"]})]
        ),
        "Done.",
    )
    project.result(agent("write_file", "script", guardrails=rules))
    assert (project.read("a.txt"), project.read("docs/a.txt")) == ("", "x")
    assert ["Only docs may change." in each for each in model.results()] == [True, True, False, False]
    assert "can't be tested" in model.results()[3]


def test_an_agent_is_reminded_of_the_files_that_it_must_produce(project, model):
    model.says("Done.", call("write_file", path="out.md", content="x"), "Now done.")
    reply = project.run(agent("write_file", produces=["out.md"]))
    assert "still to be made: out.md" in model.heard(1)
    assert project.call("workflow_read", run=reply["run"], expr="steps.it.files")["value"] == [
        str(project.dir / "out.md")
    ]
    error = project.error(agent("write_file", produces=["out.md", "never.md"]))
    assert (error["code"], error["message"].endswith("never.md")) == ("file_not_found", True)


def test_a_skill_is_loaded_on_demand_and_only_from_its_folder(project, model):
    project.write("skills/tone/SKILL.md", SKILL)
    project.write("skills/tone/words.md", "cat, dog")
    project.write("diary.md", "dear diary")
    model.says(
        *(call("load_skill", name="tone", **more) for more in ({}, {"file": "words.md"}, {"file": "../../diary.md"})),
        "Done.",
    )
    project.result(agent(skills=["skills/tone"]))
    assert "tone: How we write." in model.heard(0)
    assert "short words" not in model.heard(0)
    main, words, outside = model.results()
    assert ("Use short words." in main, "words.md" in main, words) == (True, True, "cat, dog")
    assert "not in the skill's folder" in outside
    project.write("skills/bare/SKILL.md", "No heading.")
    assert [project.error(agent(skills=[each]))["code"] for each in ("skills", "nowhere")] == ["bad_skill"] * 2


def test_a_named_agent_gives_defaults_that_the_step_may_replace(project, model):
    use_model(project, model.default, agents={"reader": {"system": "You read.", "tools": ["read_file"]}})
    project.result(one("agent", agent="reader"))
    project.result(one("agent", agent="reader", tools=["list_files"]))
    assert "You read." in model.heard()
    assert [list(model.offered(number))[1:] for number in (0, 1)] == [["read_file"], ["list_files"]]
    assert project.issues(one("agent", agent="writer"))[0]["code"] == "unknown_agent"


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"tools": ["git.*"]}, "unknown_server"),
        ({"tools": ["*"]}, "bad_tool_name"),
        ({"tools": ["no_such"]}, "unknown_workflow"),
        ({"tools": ["${{ 'script' }}"]}, "bad_value"),
        ({"tools": ["script"], "guardrails": [{"deny": "shell"}]}, "unknown_tool"),
        ({"tools": ["script"], "guardrails": [{"deny": "script", "when": "arguments.run == 1"}]}, "unknown_name"),
        ({"tools": ["write_file"], "produces": ["/etc/motd"]}, "path_denied"),
    ],
)
def test_mistakes_in_an_agents_keys_are_found_before_it_runs(project, model, keys, code):
    assert [each["code"] for each in project.issues(one("agent", **keys))] == [code]


def test_a_question_outlasts_a_restart_and_repeats_nothing(project, model):
    model.says(append("once"), call("ask", message="How many?", schema={"type": "integer"}), "Done.")
    waiting = project.run(agent("script", "ask"))
    assert [(each["id"], each["kind"], each["message"]) for each in waiting["waiting"]] == [
        ("it/ask[1]", "question", "How many?")
    ]
    project.restart()
    assert project.call("workflow_answer", run=waiting["run"], answer=7)["result"] == "Done."
    assert (project.read("calls"), len(model.asked), json.loads(model.results()[1])["result"]) == ("once\n", 3, 7)


def test_an_agent_killed_after_its_third_call_ends_with_each_tool_called_once(project, model):
    def kill(_):
        os.kill(eventually(lambda: processes)[0].pid, signal.SIGKILL)

    processes = []
    model.says(*map(append, "abc"), kill, append("d"), "Done.")
    project.workflow("long", agent("script"))
    processes.append(project.spawn("run", "long"))
    assert processes[0].wait(60) == -signal.SIGKILL
    [run] = project.call("workflow_status")["runs"]
    reply = project.call("workflow_status", run=run["run"], wait=30)
    assert (reply["result"], project.read("calls")) == ("Done.", "a\nb\nc\nd\n")
    assert (len(model.asked), reply["usage"]["turns"]) == (6, 5)
    assert model.asked[3] == model.asked[4]


def test_an_agent_cancelled_in_a_call_is_not_repeated_without_a_person(project, model):
    model.says(call("script", run="echo once >> calls; sleep 300"), "Done.")
    project.workflow("long", agent("script"))
    with project.in_process() as session:
        run = session.call("workflow_start", workflow="long", wait=0)["run"]
        eventually(lambda: project.read("calls"))
        assert session.call("workflow_control", run=run, action="cancel")["status"] == "cancelled"
    waiting = project.call("workflow_control", run=run, action="retry")
    assert [each["kind"] for each in waiting["waiting"]] == ["interrupted"]
    assert as_person(project, waiting, action="fail")["status"] == "failed"
    assert project.read("calls") == "once\n"


def test_a_rework_goes_on_with_the_same_conversation_and_results(project, model):
    project.write("a.txt", "seven")
    query = call("query_result", call="it/read_file[0]", expression="text")
    model.says(call("read_file", path="a.txt"), Data({"value": 6}), query, Data({"value": 7}))
    assert project.result(agent("read_file", output_schema="integer", verify={"check": "steps.it.data == 7"})) == 7
    assert "does not hold" in model.heard(2)
    assert json.loads(model.results()[-1]) == {"result": "seven"}


def test_a_composed_agent_may_read_only_its_skills_and_what_it_produces(project, model):
    use_model(project, model.default, policy={"grant": ["model", "write:*", "read:skills/**", "read:out.md"]})
    project.write("skills/tone/SKILL.md", SKILL)
    model.says(call("load_skill", name="tone"), call("write_file", path="out.md", content="x"), "Done.")
    draft = project.call("workflow_compose", definition=agent("write_file", skills=["skills"], produces=["out.md"]))
    assert project.call("workflow_start", draft=draft["draft"])["result"] == "Done."
    assert "Use short words." in model.results()[0]


def test_a_retried_agent_makes_its_calls_afresh(project, model):
    project.write("a.txt", "old")
    model.says(call("script", run="cat a.txt"), failure(400), call("script", run="cat a.txt"), "Done.")
    run = project.run(agent("script"))["run"]
    project.write("a.txt", "new")
    assert project.call("workflow_control", run=run, action="retry")["result"] == "Done."
    assert json.loads(model.results()[0])["result"] == "new"


def test_a_failure_after_calls_says_that_a_retry_may_repeat_them(project, model):
    model.says(append("paid"), failure(400))
    reply = project.run(agent("script"))
    assert (reply["status"], "may repeat its calls" in reply["next"]) == ("failed", True)
