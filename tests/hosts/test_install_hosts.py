import json
import re
import sys
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from flowtool import __version__
from support.project import REPOSITORY, Session

DESKTOP = (
    "Library/Application Support" if sys.platform == "darwin" else ".config"
) + "/Claude/claude_desktop_config.json"
FILES = {
    "claude-code": (".mcp.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".vscode/mcp.json", "servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "claude-desktop": (f"../home/{DESKTOP}", "mcpServers"),
}


def servers(project, host):
    file, key = FILES[host]
    return (tomllib.loads if host == "codex" else json.loads)(project.read(file))[key]


def only_added_to(old, new):
    rest = iter(new)
    return all(character in rest for character in old)


@pytest.mark.parametrize("host", FILES)
def test_each_host_gets_an_entry_that_names_this_project_and_home(project, host):
    assert project.cli_json("install", host)["status"] == "added"
    entry = servers(project, host)["flowtool"]
    assert entry["args"][-3:-1] == ["serve", "--project"]
    assert entry["args"][-1].replace("${workspaceFolder}", str(project.dir)) == str(project.dir)
    assert entry["env"]["FLOWTOOL_HOME"] == str(project.home)


def test_the_entry_serves_the_project_from_any_folder_with_nothing_on_the_path(project, tmp_path):
    project.workflow("hello", "steps: [{id: a, type: value, value: hi}]")
    project.cli("install", "claude-code")
    entry = servers(project, "claude-code")["flowtool"]
    env = entry["env"] | {"PATH": "", "HOME": str(project.home)}
    server = StdioServerParameters(command=entry["command"], args=entry["args"], env=env, cwd=tmp_path)
    with project.portal.wrap_async_context_manager(Client(server, cache=None)) as client:
        assert Session(project.portal, client).call("hello")["result"] == "hi"


@pytest.mark.parametrize(
    "old",
    [
        '// mine\n{\n\t"inputs": [1.10,],\n\t"servers": {\n\t\t/* } */ "a": {"url": "http://x//y"} // last, "one"\n\t},\n}\n',
        '\ufeff{\r\n  "servers": {\r\n    "a": {"command": "é"}, // comma\r\n  }\r\n}',
        '{"servers": { /* none */ }} // end',
        "// nothing yet",
    ],
    ids=["comments", "windows", "one line", "only a comment"],
)
def test_json_keeps_every_character_and_a_second_install_changes_nothing(project, old):
    file = project.write(".vscode/mcp.json", old.encode())
    assert project.cli_json("install", "vscode")["status"] == "added"
    new = file.read_bytes()
    assert only_added_to(old, new.decode())
    assert new.count(b"\r\n") in (0, new.count(b"\n"))
    assert project.cli_json("install", "vscode")["status"] == "unchanged"
    assert file.read_bytes() == new


@pytest.mark.parametrize(
    "old",
    [
        '# mine\nmodel = "x"  # why\n\n[mcp_servers.a]\ncommand = "a"\n\n# about tui\n[tui]\nx = 1\n\n[mcp_servers.b]\nurl = "b"\n',
        'mcp_servers = { a = { command = "a" } }\n',
        'mcp_servers.a.command = "a"\nmodel = "x"\n',
    ],
    ids=["tables", "inline", "dotted"],
)
def test_toml_keeps_its_comments_and_other_servers(project, old):
    project.write(".codex/config.toml", old)
    assert project.cli_json("install", "codex").get("status") == "added"
    assert only_added_to(old, project.read(".codex/config.toml"))
    assert servers(project, "codex")["a"] == {"command": "a"}


def test_installing_again_renews_the_paths_and_keeps_the_users_settings(project):
    project.write(
        ".codex/config.toml",
        '[mcp_servers.flowtool]\ncommand = "/gone/flowtool"\n# mine\ntool_timeout_sec = 5\nenv_vars = ["MINE"]\nenv = {A = "b"}\n',
    )
    project.write("flowtool.yaml", 'mcp_servers: {docs: {url: "${DOCS_URL}"}}')
    project.workflow("job", 'steps: [{id: a, type: script, run: "true", env: {T: "${{ secrets.DEPLOY }}"}}]')
    assert project.cli_json("install", "codex")["status"] == "updated"
    entry = servers(project, "codex")["flowtool"]
    assert (entry["command"] != "/gone/flowtool", entry["tool_timeout_sec"], entry["env"]["A"]) == (True, 5, "b")
    assert {"MINE", "DOCS_URL", "DEPLOY", "XDG_STATE_HOME"} <= set(entry["env_vars"])
    assert "# mine" in project.read(".codex/config.toml")


@pytest.mark.parametrize(
    ("name", "command", "arguments"),
    [
        ("prod", "ssh", ["box", "flowtool", "serve"]),
        ("flowtool", "ssh", ["box", "flowtool", "serve"]),
        ("billing", "flowtool", ["serve", "--project", "/srv/billing"]),
        ("billing", "flowtool", ["serve", "--project=/srv/billing"]),
        ("billing", "uv", ["run", "--directory", "/srv/billing", "flowtool", "serve"]),
    ],
)
def test_an_entry_for_another_machine_or_project_is_left_alone(project, name, command, arguments):
    other = {"command": command, "args": arguments}
    project.write(".mcp.json", json.dumps({"mcpServers": {name: other}}))
    assert [project.cli_json("install", "claude-code")["status"] for _ in range(2)] == ["added", "unchanged"]
    assert (servers(project, "claude-code")[name], len(servers(project, "claude-code"))) == (other, 2)


def test_this_projects_entry_is_renewed_under_whatever_name(project):
    project.write(".mcp.json", json.dumps({"mcpServers": {"flows": {"command": "flowtool", "args": ["serve"]}}}))
    assert project.cli_json("install", "claude-code")["status"] == "updated"
    assert list(servers(project, "claude-code")) == ["flows"]


def test_claude_desktop_gets_an_entry_for_each_project_and_its_file_stays_a_private_link(project, tmp_path):
    real = project.write(tmp_path / "dotfiles/claude.json", "{}")
    real.chmod(0o600)
    (link := project.home / DESKTOP).parent.mkdir(parents=True)
    link.symlink_to(real)
    (other := tmp_path / "other").mkdir()
    for folder in (project.dir, other, other):
        project.cli("install", "claude-desktop", "--project", folder)
    assert list(servers(project, "claude-desktop")) == ["flowtool", "flowtool-other"]
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize(
    ("old", "reason"),
    [
        ('{\n"key": "hunter2hunter2" "b"}', "line 2"),
        ('{"mcpServers": []}', "`mcpServers` is not a map"),
        ('{"mcpServers": {"flowtool": {"url": "x"}}}', "another kind of server"),
    ],
)
def test_a_config_that_makes_no_sense_is_refused_and_left_alone(project, old, reason):
    project.write(".mcp.json", old)
    error = project.cli_json("install", "claude-code")["error"]
    assert error["code"] == "host_config"
    assert reason in error["message"]
    assert "hunter2" not in error["message"]
    assert project.read(".mcp.json") == old


def test_the_plugin_has_the_packages_version():
    assert json.loads((REPOSITORY / "plugin/.claude-plugin/plugin.json").read_text())["version"] == __version__


def test_the_skills_examples_compose_with_no_warning_and_its_tools_exist(project):
    skill = (REPOSITORY / "plugin/skills/workflows/SKILL.md").read_text()
    replies = [
        project.call("workflow_compose", definition=text) for text in re.findall(r"```yaml\n(.*?)```", skill, re.DOTALL)
    ]
    assert [("draft" in reply, reply.get("warnings")) for reply in replies] == [(True, None)] * 2, replies
    assert set(re.findall(r"`(workflow_\w+)`", skill)) <= set(project.session.tools())
