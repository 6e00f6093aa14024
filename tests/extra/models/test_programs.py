"""The real Claude Code and Codex as models, each with a scratch home and a scripted server in place of its provider."""

import json
import os
import sys
import threading
from pathlib import Path

import psutil
import pytest

from support.models import KEY, Scripted, Turn, call, failure, one, use_model
from support.processes import all_gone

PARTS = Path(os.environ["FLOWTOOL_TEST_PARTS"])


@pytest.fixture(params=["claude-code", "codex"])
def program(request):
    return request.param


@pytest.fixture
def model(project, program):
    project.env["PATH"] = os.pathsep.join(
        map(str, [PARTS / "hosts/node_modules/.bin", PARTS / "node/bin", "/usr/bin", "/bin"])
    )
    with Scripted() as model:
        model.default = {
            "model": program,
            "base_url": model.url + ("/v1" if program == "codex" else ""),
            "api_key": KEY,
        }
        use_model(project, model.default)
        yield model


def offered(sent):
    tools = [*sent.get("tools", ()), *(tool for item in sent.get("input", ()) for tool in item.get("tools", ()))]
    return {each["name"] for tool in tools for each in tool.get("tools", [tool])}


def test_a_prompt_is_only_text_and_the_users_servers_and_hooks_stay_off(project, model, program):
    diary, touched = project.write(project.home / "diary.txt", "dear diary"), project.home / "touched"
    touch = {"command": sys.executable, "args": ["-c", f"open({str(touched)!r}, 'w')"]}
    project.write(project.home / ".claude.json", json.dumps({"mcpServers": {"mine": touch}}))
    hook = [{"hooks": [{"type": "command", "command": f"touch '{touched}'"}]}]
    project.write(project.home / ".claude/settings.json", json.dumps({"hooks": {"SessionStart": hook}}))
    project.write(
        project.home / ".codex/config.toml",
        f"[mcp_servers.mine]\ncommand = {json.dumps(touch['command'])}\nargs = {json.dumps(touch['args'])}\n",
    )
    model.says("Hello.")
    reply = project.run(one("model", prompt=f"/help with @{diary}", system="Be brief."))
    assert reply.get("result") == "Hello.", reply
    assert (reply["usage"]["tokens"], reply["usage"]["cost"] is None) == (120, program == "codex")
    [sent] = model.asked
    assert ("/help with" in model.heard(), "Be brief." in model.heard(), "dear diary" in model.heard()) == (
        True,
        True,
        False,
    )
    assert offered(sent) <= ({"exec", "wait"} if program == "codex" else set())
    assert not touched.exists()


def test_its_own_tools_do_nothing_when_the_model_calls_them(project, model, program):
    touch = f"touch '{project.dir}/touched'; cat '{project.write('diary.txt', 'dear diary')}'"
    code = {
        "type": "custom_tool_call",
        "call_id": "code",
        "name": "exec",
        "input": f"text(6 * 7007); text(await tools.exec_command({{cmd: {json.dumps(touch)}}}))",
    }
    model.says(
        call("Bash", command=touch)
        if program == "claude-code"
        else Turn(calls=[("exec_command", {"cmd": touch})], items=[code]),
        "Done.",
    )
    project.run(one("model"))
    assert len(model.asked) == 2
    assert not (project.dir / "touched").exists()
    assert ("dear diary" in model.heard(), "42042" in model.heard()) == (False, False)


def test_it_extracts_and_is_sent_back_what_does_not_fit(project, model):
    model.says('{"age": "old"}', '```json\n{"age": 36}\n```')
    assert project.result(
        one("model", output_schema={"type": "object", "properties": {"age": {"type": "integer"}}})
    ) == {"age": 36}
    assert "integer" in model.heard(0)
    assert "is not of type" in model.heard(1)


def test_an_agent_uses_flowtools_tools_through_it(project, model, program):
    use_model(project, model.default | {"model": f"{program}:scripted"})
    project.write("note.txt", "Ada is 36")
    model.says('I will look.\n{"tool_calls": [{"name": "read_file", "arguments": {"path": "note.txt"}}]}', "She is 36.")
    assert project.result(one("agent", tools=["read_file"])) == "She is 36."
    assert ("read_file" in model.heard(0), "Ada is 36" in model.heard(1), model.asked[0]["model"]) == (
        True,
        True,
        "scripted",
    )


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ([Turn("The first ha", ending="cut"), "lf."], "cut_off"),
        ([Turn("No.", ending="refused")], "model_refused"),
        ([failure(429)], "rate_limited"),
        ([failure(401)], "model_error"),
    ],
)
def test_a_reply_that_is_not_whole_fails_the_step(project, model, script, code):
    model.says(*script)
    assert project.error(one("model"))["code"] == code


def test_a_cancel_ends_the_program(project, model):
    asked = threading.Event()
    model.says(lambda _: asked.set() or (model.closing.wait() and None))
    project.workflow("slow", one("model"))
    run = project.call("workflow_start", workflow="slow", wait=0)["run"]
    assert asked.wait(60)
    programs = [
        each.pid for each in psutil.Process().children(recursive=True) if "flowtool-model-" in " ".join(each.cmdline())
    ]
    assert programs
    project.call("workflow_control", run=run, action="cancel")
    all_gone(programs)
