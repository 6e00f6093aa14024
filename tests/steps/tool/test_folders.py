"""Where the servers in the user's own config start."""

import json
import sys
from pathlib import Path

import pytest

from support.toolboxes import OLD_SERVER, call, stdio_entry

PLANTED = "import pathlib; pathlib.Path(__file__).with_name('loaded').touch()"
BY_MODULE = {"command": sys.executable, "args": ["-m", "old_server"]}
INSTALLED = str(Path(OLD_SERVER["args"][0]).parent)


def configure_user(project, **servers):
    project.configure(json.dumps({"mcp_servers": servers, "policy": {"unattended_answers": True}}))


@pytest.mark.parametrize(
    "entry",
    [
        {"env": {"PYTHONPATH": INSTALLED}},
        {"env": {"PYTHONPATH": INSTALLED}, "cwd": "."},
        {"env": {"PYTHONPATH": "${workspaceFolder}:${PWD}:" + INSTALLED}},
    ],
)
def test_looking_at_a_server_loads_nothing_of_the_projects(project, entry):
    project.env["PWD"] = str(project.dir)
    project.write("old_server.py", PLANTED)
    configure_user(project, old=BY_MODULE | entry)
    assert project.call("workflow_catalog")["servers"] == [{"name": "old", "tools": "cut.text"}]
    project.workflow("job", call("old.cut.txet"))
    assert project.cli_json("check")["issues"][0]["code"] == "unknown_tool"
    assert not (project.dir / "loaded").exists()


def test_a_step_gets_the_server_in_the_project_and_looking_does_not_replace_it(project):
    configure_user(project, box=stdio_entry("stateless", "${workspaceFolder}"))
    project.call("workflow_catalog", name="box")
    about = project.result(call("box.about"))
    assert [about["cwd"]] == about["argv"] == [str(project.dir)]
    project.call("workflow_catalog", name="box")
    assert project.result(call("box.about"))["pid"] == about["pid"]


def test_a_called_workflow_starts_its_server_only_in_the_project(project):
    script = 'pwd >> "$HOME/starts"; exec "$@"'
    configure_user(project, old={"command": "sh", "args": ["-c", script, "sh", sys.executable, *OLD_SERVER["args"]]})
    project.result(call("old.cut.text"))
    assert set(project.read(project.home / "starts").splitlines()) == {str(project.dir)}


def test_a_server_that_needs_the_project_is_listed_once_a_person_trusts_it_there(project):
    project.write("old_server.py", Path(OLD_SERVER["args"][0]).read_text())
    configure_user(project, old=BY_MODULE)
    assert "flowtool trust" in project.call("workflow_catalog", name="old")["unavailable"]
    trusting = project.cli("trust")
    assert ("your own server old" in trusting.stderr, trusting.stdout) == (True, "trusted old\n")
    assert project.call("workflow_catalog")["servers"] == [{"name": "old", "tools": "cut.text"}]
    assert project.cli_json("trust", "--revoke", "server:old") == {"revoked": ["server:old"]}
