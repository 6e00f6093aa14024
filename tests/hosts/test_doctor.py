import json

from support.toolboxes import OLD_SERVER, configure


def findings(project):
    done = project.cli("doctor", "--json")
    reply = json.loads(done.stdout)
    assert done.returncode == bool(reply["problems"])
    return {each["subject"]: each for each in reversed(reply["findings"])}


def test_a_new_project_is_in_order(project):
    project.cli("init")
    project.cli("install", "cursor")
    found = findings(project)
    assert {name: each["status"] for name, each in found.items()} == dict.fromkeys(
        ["config", "workflows", "state", "Cursor"], "ok"
    )


def test_each_trouble_is_named_with_what_to_do_and_an_untrusted_server_is_not_started(project):
    configure(project, theirs={"command": "touch", "args": ["started"]})
    servers = {"good": OLD_SERVER, "gone": {"command": "no-such-program"}}
    project.configure(json.dumps({"mcp_servers": servers, "models": {"default": "openai:some-model"}}))
    project.workflow("broken", "steps: [{id: a, type: scrip}]")
    project.workflow("needy", 'steps: [{id: a, type: script, run: "true", env: {T: "${{ secrets.DEPLOY }}"}}]')
    project.write(".mcp.json", '{"mcpServers": {"flowtool": {"command": "/moved/flowtool"}}}')
    found = findings(project)
    assert (found["server theirs"]["fix"], (project.dir / "started").exists()) == ("flowtool trust", False)
    assert found["server good"]["status"] == "ok"
    assert "no-such-program" in found["server gone"]["message"]
    assert found["workflows"]["fix"] == "flowtool check workflows/broken.yaml"
    assert "DEPLOY" in found["secrets"]["message"]
    assert "OPENAI_API_KEY" in found["model default"]["message"]
    assert found["Claude Code"]["fix"] == "flowtool install claude-code"


def test_a_broken_config_and_a_damaged_journal_are_both_reported(project):
    project.result("steps: [{id: a, type: value, value: 1}]")
    project.restart()
    [journal] = project.home.rglob("journal.db")
    journal.write_bytes(b"not a database" * 1000)
    project.write("flowtool.yaml", "\nmcp_server: {}")
    done = project.cli("doctor")
    assert done.returncode == 1
    assert "problem  config: flowtool.yaml:2:" in done.stdout
    assert "problem  state: the journal" in done.stdout
