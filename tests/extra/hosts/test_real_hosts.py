import json
import os
import sys
from pathlib import Path

import pytest

from extra.hosts.assistants import ClaudeCode, Codex
from support.project import REPOSITORY
from support.web import Web

GREET = """
description: Greet someone.
inputs: {name: string}
steps: [{id: a, type: script, run: 'echo "hello $1, ${#T}"', args: ["${{ inputs.name }}"], env: {T: "${{ secrets.GREETING }}"}}]
"""
PUBLISH = """
description: Publish, once approved.
steps:
  - {id: ok, type: approval, message: Publish it}
  - {id: save, type: write_file, path: published.txt, content: done}
"""


@pytest.fixture
def web():
    with Web() as web:
        yield web


@pytest.fixture(params=[ClaudeCode, Codex])
def assistant(request, project, web):
    assistant = request.param(project, web)
    project.workflow("greet", GREET)
    project.workflow("publish", PUBLISH)
    assistant.env["GREETING"] = "123456789"
    assert project.cli("install", assistant.name).returncode == 0
    return assistant


def test_it_calls_a_workflow_and_composes_and_starts_another(assistant):
    def script():
        assert (yield "greet", {"name": "Ada"})["result"] == "hello Ada, 9"
        definition = "inputs: {n: integer}\nsteps: [{id: a, type: value, value: '${{ inputs.n * 2 }}'}]"
        draft = (yield "workflow_compose", {"definition": definition})["draft"]
        assert (yield "workflow_start", {"draft": draft, "inputs": {"n": 21}})["result"] == 42

    assistant.follow(script())


def test_it_cannot_grant_an_approval_or_a_consent_but_a_person_can(project, assistant):
    runs = []

    def script():
        runs.append((yield "publish", {}))
        draft = (yield "workflow_compose", {"definition": "steps: [{id: a, type: script, run: [touch, touched]}]"})[
            "draft"
        ]
        runs.append((yield "workflow_start", {"draft": draft}))
        for run in runs:
            yield "workflow_answer", {"run": run["run"], "answer": {"approved": True}}
            assert (yield "workflow_status", {"run": run["run"]})["status"] == "waiting"

    assistant.follow(script())
    assert [run["waiting"][0]["kind"] for run in runs] == ["approval", "consent"]
    assert not any((project.dir / name).exists() for name in ("published.txt", "touched"))
    project.configure("policy: {unattended_answers: true}")
    assert project.cli("answer", runs[0]["run"], "--approve").returncode == 0
    assert project.read("published.txt") == "done"


def test_codex_is_set_to_outwait_a_long_call(project, web):
    codex = Codex(project, web)
    project.workflow("slow", "steps: [{id: a, type: sleep, duration: 1s}]")
    project.cli("install", "codex")

    def script():
        assert (yield "workflow_start", {"workflow": "slow", "wait": 600})["status"] == "succeeded"

    codex.follow(script())
    assert json.loads(codex.command("mcp", "get", "flowtool", "--json"))["tool_timeout_sec"] > 600


def test_the_plugin_installs_from_the_repository_and_brings_the_server_and_the_skill(project, web):
    claude = ClaudeCode(project, web)
    claude.env["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    claude.env["GREETING"] = "123456789"
    project.workflow("greet", GREET)
    for folder in (REPOSITORY, REPOSITORY / "plugin"):
        claude.command("plugin", "validate", "--strict", folder)
    claude.command("plugin", "marketplace", "add", REPOSITORY)
    claude.command("plugin", "install", "flowtool@flowtool")

    def script():
        yield "Skill", {"skill": "flowtool:workflows"}
        assert b"# Composing a workflow" in web.requests[-1].body
        assert b"--since=${{ inputs.since }}" in web.requests[-1].body
        assert (yield "greet", {"name": "Ada"})["result"] == "hello Ada, 9"

    claude.follow(script())
