import json
import socket

import httpx
import pytest
from mcp.shared.auth import OAuthClientInformationFull

from hosts.hosted_server import Hosted
from support.toolboxes import call, configure

WHOAMI = call("docs.whoami")


def log_in(project):
    """Plays the browser, if it comes to that."""
    process = project.spawn("login", "docs", "--no-open", "--json")
    for line in process.stderr:
        if line.startswith(b"http://127.0.0.1"):
            httpx.get(line.decode().strip(), follow_redirects=True, trust_env=False)
    return json.loads(process.stdout.read())


@pytest.fixture
def hosted(project):
    with Hosted() as hosted:
        configure(project, docs={"url": hosted.url})
        yield hosted
        project.restart()


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_a_running_server_asks_for_a_login_then_uses_it_and_never_shows_the_token(project, transport):
    with Hosted(transport) as hosted:
        configure(project, docs={"url": hosted.url, "type": transport})
        failed = project.run(WHOAMI)
        error = failed["error"]
        assert (error["code"], "run `flowtool login docs`" in error["message"]) == ("login_required", True)
        assert log_in(project) == {"server": "docs", "signed_in": True}
        project.call("workflow_control", run=failed["run"], action="retry")
        assert project.call("workflow_status", run=failed["run"], wait=30)["result"] == "you sent ***"
        project.restart()


def test_tokens_are_private_refreshed_with_nobody_there_and_asked_for_again_once_revoked(project, hosted):
    log_in(project)
    [token] = hosted.refresh
    [file] = [each for each in project.home.parent.rglob("*") if each.is_file() and token.encode() in each.read_bytes()]
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    project.configure(f"policy: {{roots: ['{project.home}']}}")
    reading = project.run(json.dumps({"steps": [{"id": "a", "type": "read_file", "path": str(file)}]}))
    assert "own state and secrets" in json.dumps(reading)

    assert project.result(WHOAMI) == "you sent ***"
    hosted.access.clear()
    many = call("docs.whoami", {"for_each": "[1, 2, 3, 4]", "concurrency": 4})
    assert (project.result(many), hosted.refreshes) == (["you sent ***"] * 4, 1)

    hosted.access.clear()
    hosted.refresh.clear()
    assert project.error(WHOAMI)["code"] == "login_required"
    log_in(project)
    assert project.result(WHOAMI) == "you sent ***"

    assert project.cli_json("login", "docs", "--logout") == {"server": "docs", "signed_in": False, "revoked": True}
    assert (hosted.refresh, project.error(WHOAMI)["code"]) == ({}, "login_required")


def test_a_login_that_is_declined_says_so_and_keeps_nothing(project, hosted):
    hosted.agrees = False
    error = log_in(project)["error"]
    assert (error["code"], "access_denied" in error["message"]) == ("login_failed", True)
    assert not list(project.home.rglob("*.sqlite3"))


def test_a_client_that_is_registered_beforehand_is_used_only_with_its_issuer(project):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        callback = f"http://127.0.0.1:{probe.getsockname()[1]}/back"
    with Hosted(registers=False) as hosted:
        hosted.clients["ours"] = OAuthClientInformationFull(
            client_id="ours",
            client_secret="our-secret",
            redirect_uris=[callback],
            token_endpoint_auth_method="client_secret_post",
        )
        project.env["OURS"] = "our-secret"
        oauth = {"clientId": "ours", "client_secret": "${OURS}", "redirect_uri": callback}
        configure(project, docs={"url": hosted.url, "oauth": oauth})
        assert f"needs `oauth.issuer`. The server names {hosted.issuer}" in log_in(project)["error"]["message"]
        configure(project, docs={"url": hosted.url, "oauth": oauth | {"issuer": hosted.issuer}})
        assert log_in(project).get("signed_in")
        hosted.access.clear()
        assert project.result(WHOAMI) == "you sent ***"
        project.restart()


def test_only_a_known_hosted_server_has_a_login(project):
    configure(project, docs={"command": "docs"})
    assert "is a program" in project.cli_json("login", "docs")["error"]["message"]
    assert project.cli_json("login", "dogs")["error"]["code"] == "unknown_server"
