import json
import os
import pty
import sys

import pytest

from flowtool.language.text.yaml import load_yaml
from flowtool.service.service import Service
from flowtool.service.setup import examples
from support.toolboxes import call

ECHO = """
import json, os, sys
from mcp.server import MCPServer
server = MCPServer("echo")
@server.tool()
def has(key: str) -> bool:
    return os.environ["API_KEY"] == key[::-1]
server.run()
"""


def entries(project, path="flowtool.yaml"):
    return load_yaml(project.read(path)).value["mcp_servers"]


def test_a_projects_servers_go_to_its_config_and_the_users_to_theirs_but_never_flowtool(project):
    mine = {
        "a": {"command": "a"},
        "known": {"command": "theirs"},
        "flows": {"command": "uvx", "args": ["flowtool", "serve"]},
    }
    project.write(".mcp.json", json.dumps({"mcpServers": mine | {"off": {"command": "x", "disabled": True}}}))
    project.write(
        ".vscode/mcp.json",
        '{"servers": {"b": {"type": "http", "url": "http://b/${input:team-id}"}, // hm\n"odd": {"command": "x", "envFile": ".env"}}}',
    )
    project.write(
        ".gemini/settings.json",
        '{"mcpServers": {"c": {"url": "http://c/sse", "headers": {"X-Key": "$C"}, "trust": true}}}',
    )
    project.write(".cursor/mcp.json", "{broken")
    project.write(
        project.home / ".codex/config.toml",
        '[mcp_servers.d]\nurl = "http://d"\nbearer_token_env_var = "D"\nscopes = ["read"]',
    )
    local = {
        str(project.dir): {"mcpServers": {"e": {"command": "e"}}},
        "/other": {"mcpServers": {"f": {"command": "f"}}},
    }
    project.write(
        project.home / ".claude.json", json.dumps({"projects": local, "mcpServers": {"flowtool": {"url": "http://f"}}})
    )
    project.write("flowtool.yaml", "# ours\nmcp_servers:  # all\n    known: {command: ours}\nworkflow_dirs: [more]\n")

    done = project.cli("init", "--import-servers")
    assert entries(project) == {
        "a": {"command": "a"},
        "b": {"url": "http://b/${MCP_B_TEAM_ID}"},
        "c": {"url": "http://c/sse", "type": "sse", "headers": {"X-Key": "${C}"}},
        "known": {"command": "ours"},
    }
    assert entries(project, project.home / "config.yaml") == {
        "d": {"url": "http://d", "headers": {"Authorization": "Bearer ${D}"}, "oauth": {"scopes": ["read"]}},
        "e": {"command": "e"},
    }
    assert project.read("flowtool.yaml").startswith("# ours\nmcp_servers:  # all\n")
    for told in ("set MCP_B_TEAM_ID", "odd, of VS Code: flowtool has no `envFile`", "mcp.json is not valid JSON"):
        assert told in done.stderr
    assert project.cli_json("init", "--import-servers") == {"created": []}


def test_a_literal_secret_is_moved_to_the_users_private_file_wherever_it_stands(project):
    servers = {
        "db": {
            "command": "db",
            "args": [
                "postgres://me:hidden@1@db/x",
                "--token",
                "hidden2",
                "--api-key=hidden3",
                "-e",
                "PASSWORD=hidden4",
                "--port",
                "5432",
            ],
            "env": {
                "GITHUB_PAT": "hidden5",
                "ACCOUNT": "sk-hidden6a1b2c3d4e5f6g7h8",
                "LOG": "debug",
                "GIT_AUTHOR_NAME": "me",
                "API_TOKEN": "${UNSET:-hidden14}",
                "KEY_FILE": "./a.pem",
                "JSON": '{"secret": "hidden7"}',
            },
        },
        "web": {
            "url": "https://web/hidden8aaaabbbb11112222/mcp?team=a&api_key=hidden9",
            "headers": {"Authorization": "Bearer hidden10", "X-Odd": "hidden11", "X-Team": "engineering"},
            "oauth": {"clientId": "me", "clientSecret": "hidden12"},
        },
        "proxy": {"command": "npx", "args": ["mcp-remote", "--header", "Authorization: Bearer hidden13"]},
    }
    project.write(".mcp.json", json.dumps({"mcpServers": servers}))
    done = project.cli("init", "--import-servers")
    assert "hidden" not in project.read("flowtool.yaml") + done.stdout + done.stderr
    secrets = project.home / "secrets.env"
    assert (secrets.read_text().count("hidden"), secrets.stat().st_mode & 0o777) == (14, 0o600)
    assert "engineering" in project.read("flowtool.yaml")
    db = entries(project)["db"]
    assert (db["args"][0], db["args"][-1]) == ("postgres://me:${MCP_DB_PASSWORD}@db/x", "5432")
    assert (db["env"]["LOG"], db["env"]["KEY_FILE"], db["env"]["GIT_AUTHOR_NAME"]) == ("debug", "./a.pem", "me")


def test_an_imported_server_gets_its_secret_back_exactly(project):
    key = 'it\'s \\n a "key" # $HOME'
    project.write(project.home / "secrets.env", "MCP_ECHO_API_KEY=another")
    echo = {"command": sys.executable, "args": [str(project.write("echo.py", ECHO))], "env": {"API_KEY": key}}
    project.write(".mcp.json", json.dumps({"mcpServers": {"echo": echo}}))
    project.cli("init", "--import-servers")
    assert project.result(call("echo.has", key=key[::-1])) == {"result": True}


@pytest.mark.parametrize(("typed", "imported"), [(b"y\n", True), (b"n\n", False), (None, False)])
def test_servers_are_imported_only_when_a_person_says_so(project, typed, imported):
    project.write(".mcp.json", '{"mcpServers": {"notes": {"command": "notes-server"}}}')
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed or b"")
    _, said = project.spawn("init", **({"stdin": terminal} if typed else {})).communicate(timeout=60)
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert (b"notes (Claude Code): notes-server" if typed else b"--import-servers") in said
    assert ("notes" in project.read("flowtool.yaml")) == imported


@pytest.mark.parametrize(
    "old",
    ["", "# none", "mcp_servers:\n", "mcp_servers: {}", '{"workflow_dirs": []}', "mcpServers: {git: {command: mine}}"],
)
def test_an_examples_servers_are_added_to_a_config_of_any_layout(project, old):
    project.write("flowtool.yaml", old)
    service = Service(project.dir, project.env)
    examples.add_its_servers(service, "copy_commits")
    servers = service.environment.refresh().servers
    assert (servers["memory"].command, servers["git"].command) == ("npx", "mine" if "mine" in old else "mcp-server-git")


def test_the_hint_names_what_to_install_and_the_required_inputs(project):
    said = project.cli("init", "--from", "branch_status").stderr
    assert "It needs `pip install mcp-server-git`." in said
    assert "flowtool run branch_status -i repo=REPO\n  repo: OWNER/NAME" in said


def test_every_example_passes_the_check_in_a_project_of_its_own(project, tmp_path):
    for name in examples.names():
        (folder := tmp_path / name).mkdir()
        service = Service(folder, project.env)
        examples.copy_example(folder, name)
        examples.add_its_servers(service, name)
        assert [(each.name, each.issues) for each in service.listing.workflows()] == [(name, [])]
