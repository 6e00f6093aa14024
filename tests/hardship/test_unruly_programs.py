"""Servers and scripts that hang, die, never stop printing, or print what is not text."""

import sys
from pathlib import Path

import pytest

from support.processes import all_gone, pids_in
from support.toolboxes import call, configure


@pytest.fixture(autouse=True)
def unruly(project):
    configure(project, unruly={"command": sys.executable, "args": [str(Path(__file__).with_name("unruly_server.py"))]})
    project.configure("limits: {output_bytes: 2MiB}")


@pytest.mark.parametrize(
    ("tool", "timeout", "code", "words"),
    [
        ("hangs", 0.2, "timeout", "0.2 s"),
        ("dies", 10, "server_lost", "exited with code 7"),
        ("floods", 10, "server_lost", "limits.output_bytes"),
        ("babbles", 10, "server_lost", "limits.output_bytes"),
        ("garbles", 10, "tool_error", "not valid MCP"),
    ],
)
def test_a_server_that_misbehaves_fails_that_call_alone(project, tool, timeout, code, words):
    project.result(call("unruly.fine"))  # or a short timeout would end the server's start, and not the call
    error = project.error(call(f"unruly.{tool}", {"timeout": timeout}))
    assert (error["code"], words in error["message"]) == (code, True), error
    assert project.result(call("unruly.fine")) == "ok"


@pytest.mark.parametrize(("tool", "text"), [("noisy", "ok"), ("misencodes", "caf\ufffd")])
def test_a_servers_reply_is_read_despite_noise_around_it_or_a_bad_byte_in_it(project, tool, text):
    assert project.result(call(f"unruly.{tool}")) == text


@pytest.mark.parametrize("command", ["yes", "cat /dev/zero", "yes >&2", "cat /dev/zero >&2"])
def test_a_script_that_prints_without_end_is_stopped_at_the_limit(project, command):
    error = project.error(f"steps: [{{id: a, type: script, timeout: 10, run: 'echo $$ > pids; {command}'}}]")
    assert (error["code"], "limits.output_bytes" in error["message"]) == ("too_large", True)
    all_gone(pids_in(project, 1))
    assert sum(path.stat().st_size for path in project.home.rglob("outputs/*")) <= 2 * 2**20


def test_bytes_that_are_not_utf8_are_marked_in_text_and_refused_in_data(project):
    project.write("bad", b'"caf\xe9"')
    steps = "steps: [{id: a, type: script, run: 'cat bad; cat bad >&2; exit %d'}]\n"
    assert project.result(steps % 0 + "result: ${{ [steps.a.text, steps.a.stderr] }}") == ['"caf\ufffd"'] * 2
    assert project.error(steps % 1)["message"].endswith('"caf\ufffd"')
    assert "0xe9" in project.error(steps % 0 + "result: ${{ steps.a.data }}")["message"]


def test_a_file_name_or_variable_that_is_not_utf8_stops_nothing(project):
    project.env["ODD_TOKEN"] = "long enough \udce9"
    project.write("workflows/caf\udce9.yaml", "steps: [{id: a, type: value, value: 1}]")
    project.write("caf\udce9.txt", "")
    assert "workflow_start" in project.session.tools()
    assert "error" not in project.call("workflow_catalog")
    assert project.result("steps: [{id: a, type: script, run: 'echo $ODD_TOKEN; ls *.txt'}]").endswith("caf\ufffd.txt")
    assert "not valid UTF-8" in project.error("steps: [{id: a, type: list_files, glob: '*.txt'}]")["message"]
