"""A real model, too small to be right: these show that requests, schemas and counts work with a real server."""

import json
import os
import socket
import subprocess

import pytest

from support.models import one
from support.project import REPOSITORY

SHORT = {"type": "string", "maxLength": 40}
PERSON = {
    "type": "object",
    "properties": {"name": SHORT, "age": {"type": "integer", "minimum": 0, "maximum": 150}},
    "required": ["name", "age"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def config():
    """The line that the script prints once it serves."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {name: os.environ[name] for name in ("PATH", "FLOWTOOL_TEST_PARTS")}
    with subprocess.Popen(
        [REPOSITORY / "scripts/local-model", str(port)], env=env, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            line = server.stdout.readline()
            assert line, "the model did not start"
            yield line
        finally:
            server.terminate()


def use(project, config, max_tokens=200):
    project.write(
        "flowtool.yaml", config.replace("price:", f"settings: {{temperature: 0, max_tokens: {max_tokens}}}, price:")
    )


def run(project, text):
    project.workflow("ask", text)
    return json.loads(project.cli("run", "ask", "--json").stdout)


def test_it_gives_text_and_counts_tokens(project, config):
    use(project, config)
    reply = run(
        project, one("model", prompt="What is the capital of France? Answer in one sentence.", budget={"cost": 1})
    )
    assert "Paris" in reply.get("result", ""), reply
    assert (reply["usage"]["input_tokens"] > 10, reply["usage"]["output_tokens"] > 0, reply["usage"]["cost"]) == (
        True,
        True,
        0,
    )


def test_it_gives_json_that_fits_the_schema(project, config):
    use(project, config)
    reply = run(
        project, one("model", prompt="Ada is 36 years old. Give her name and age as JSON.", output_schema=PERSON)
    )
    assert {name: type(value) for name, value in reply.get("result", {}).items()} == {"name": str, "age": int}, reply


def test_a_reply_that_it_cuts_off_fails_the_step(project, config):
    use(project, config, max_tokens=3)
    assert run(project, one("model", prompt="Tell a long story."))["error"]["code"] == "cut_off"
