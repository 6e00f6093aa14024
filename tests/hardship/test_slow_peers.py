"""No library gives up before the step's `timeout`. The clock is moved on while the requests are in flight."""

import json
import threading

import pytest

from support import toolboxes
from support.models import Scripted, call, one
from support.project import eventually
from support.web import Reply

HOUR = 3600


@pytest.fixture(scope="module")
def toolbox():
    with toolboxes.WebToolbox() as toolbox:
        yield toolbox


@pytest.fixture
def slow():
    """A model, and a page at `/page`, that answer once `let` is set."""
    with Scripted() as slow:
        slow.let = threading.Event()
        slow.says(lambda _: slow.let.wait(60) and "late")
        slow.on("/page", lambda _: slow.let.wait(60) and Reply("late"))
        yield slow
        slow.let.set()


def test_a_page_a_model_and_a_tool_may_take_hours(project, nest, slow, toolbox, jump):
    def meet(name):
        project.result(toolboxes.call("box.meet", mine=name, theirs=slow.url))

    config = {"mcp_servers": {"box": toolbox.entry("sessions")}, "models": {"slow": slow.entry()}}
    project.write("flowtool.yaml", json.dumps(config))
    steps = [
        {"id": "page", "type": "http", "url": f"{slow.url}/page"},
        {"id": "model", "type": "model", "model": "slow", "prompt": "Go."},
        {"id": "tool", "type": "tool", "tool": "box.meet", "args": {"mine": slow.url, "theirs": nest.kind}},
    ]
    result = "${{ [steps.page.data, steps.model.text, steps.tool.text] }}"
    nest.write(json.dumps({"steps": [each | {"needs": [], "timeout": "3h"} for each in steps], "result": result}))
    run = project.call("workflow_start", workflow="outer", wait=0)["run"]
    eventually(lambda: len(slow.requests) == 2)
    meet("watcher")
    jump(2 * HOUR, "monotonic")
    meet(nest.kind)
    slow.let.set()
    reply = project.call("workflow_status", run=run, wait=30)
    assert nest.result(reply) == ["late", "late", f"{slow.url} met {nest.kind}"]
    assert len(slow.requests) == 2


def test_an_agents_own_call_may_take_as_long_as_the_agent(project, model, slow, jump):
    model.says(call("http", url=f"{slow.url}/page"), "Done.")
    project.workflow("job", one("agent", tools=["http"], timeout="3h"))
    run = project.call("workflow_start", workflow="job", wait=0)["run"]
    eventually(lambda: slow.requests)
    jump(2 * HOUR, "monotonic")
    assert project.call("workflow_status", run=run)["status"] == "running"
    slow.let.set()
    assert project.call("workflow_status", run=run, wait=30)["result"] == "Done."
    assert json.loads(model.results()[0])["result"] == "late"
