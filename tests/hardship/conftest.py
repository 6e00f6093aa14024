import json
import time

import pytest

from support.models import Scripted, call, one, use_model
from support.wire import Wire


@pytest.fixture
def serve(project, monkeypatch):
    """Starts a server in a process of its own, after `prepare` has run in that process."""

    def serve(prepare=None):
        spawn = project.spawn
        with monkeypatch.context() as patch:
            patch.setattr(project, "spawn", lambda *words, **options: spawn(*words, preexec_fn=prepare, **options))
            return Wire(project)

    return serve


@pytest.fixture
def jump(monkeypatch):
    """Moves this process's wall clock, or with "monotonic" the one that its timeouts go by."""

    def jump(seconds, clock="time"):
        before = getattr(time, clock)
        monkeypatch.setattr(time, clock, lambda: before() + seconds)

    return jump


@pytest.fixture(autouse=True)
def prompt_takeover(monkeypatch):
    monkeypatch.setattr("flowtool.service.service._FIRST_LOOK_SECONDS", 0.01)


@pytest.fixture
def model(project):
    with Scripted() as model:
        use_model(project, model.entry())
        yield model


class Nest:
    """The workflow `outer`, which gives what came of some steps: its own, a child's, or those of an agent's tool."""

    def __init__(self, project, kind, model):
        self.project, self.kind, self.model = project, kind, model

    def write(self, inner, **inputs):
        """Gives the arguments for `outer`."""
        self.project.workflow("outer" if self.kind == "own" else "inner", inner)
        if self.kind == "agent":
            self.model.says(call("inner", **inputs), lambda sent: sent["messages"][-1]["content"])
            self.project.workflow("outer", one("agent", tools=["inner"], timeout="1d"))
            return {}
        if self.kind == "child":
            passed = {name: f"${{{{ inputs.{name} }}}}" for name in inputs}
            child = {"id": "it", "type": "workflow", "workflow": "inner", "inputs": passed}
            self.project.workflow("outer", json.dumps({"inputs": {name: {} for name in inputs}, "steps": [child]}))
        return inputs

    def run(self, inner, **inputs):
        return self.project.call("outer", **self.write(inner, **inputs))

    def killed_while_waiting(self, inner, **inputs):
        """Gives the last reply of a server that has since been killed."""
        arguments = self.write(inner, **inputs)
        wire = Wire(self.project)
        waiting = wire.call("outer", **arguments)
        assert waiting.get("status") == "waiting", waiting
        wire.kill()
        return waiting

    def result(self, reply):
        assert "result" in reply, reply
        return json.loads(reply["result"])["result"] if self.model else reply["result"]

    def error(self, reply):
        return reply["result"] if self.model else reply["error"]["message"]


@pytest.fixture(params=["own", "child", "agent"])
def nest(request, project):
    return Nest(project, request.param, request.getfixturevalue("model") if request.param == "agent" else None)
