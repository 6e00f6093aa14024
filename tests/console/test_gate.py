import json
import re
import socket

import pytest

from support.console import Console
from support.project import eventually

ASKS = "steps: [{id: ok, type: approval, message: Ship the private build?}]"


def test_without_the_token_every_path_gives_the_same_empty_page(console):
    run = console.start("private", ASKS)
    paths = ["/", "/runs", f"/runs/{run}", f"/runs/{run}/download", "/workflows/private/edit", "/events", "/nothing"]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": f"token={console.token}"}):
        replies = [console.stranger.get(path, headers=headers) for path in paths]
        assert {reply.status_code for reply in replies} == {401}
        [page] = {reply.text for reply in replies}
        assert "private" not in page
        assert "my project" not in page


def test_without_the_token_nothing_can_be_done(console):
    run = console.start("guarded", ASKS)
    answer = {"key": console.keys(run)[0], "fields": {"approved": "true"}}
    assert console.stranger.post(f"/runs/{run}/answer", json=answer).status_code == 401
    assert console.stranger.post("/sign-in", json={"token": "wrong é"}).status_code == 401
    assert console.status(run) == "waiting"


def test_signing_in_gives_a_key_of_its_own_and_no_cookie(console):
    reply = console.stranger.post("/sign-in", json={"token": console.token})
    assert "set-cookie" not in reply.headers
    assert reply.json()["key"] != console.token
    assert console.stranger.get("/", headers={"Authorization": f"Bearer {reply.json()['key']}"}).status_code == 200


@pytest.mark.parametrize(
    "header", [{"Host": "shop.example"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}], ids=str
)
def test_another_host_name_or_origin_is_refused_even_with_the_token(console, header):
    assert console.stranger.get("/", headers=console.headers | header).status_code == 403
    assert console.stranger.post("/sign-in", json={"token": console.token}, headers=header).status_code == 403


def test_pages_allow_only_their_own_scripts_and_are_not_cached(console):
    headers = console.get("/").headers
    assert "default-src 'none'; script-src 'self'; style-src 'self';" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert headers["cache-control"] == "no-store"


def test_bad_requests_are_refused_by_name(console):
    def code(**options):
        headers = console.headers | options.pop("headers", {})
        return console.stranger.post("/workflows/x/check", headers=headers, **options).json()["error"]["code"]

    assert code(data={"text": "a form"}) == "bad_arguments"
    assert code(json={"text": 3}) == "bad_arguments"
    assert code(content=b"{", headers={"Content-Type": "application/json"}) == "bad_arguments"
    assert code(json={"text": "x" * 2**22}) == "too_large"
    assert "must be a whole number" in console.text("/runs", offset="-1")
    assert [console.get(path).status_code for path in ("/runs/x", "/workflows/x", "/schedules/x", "/x")] == [404] * 4


def test_steps_do_not_inherit_the_token(console):
    run = console.start("env", "steps: [{id: env, type: script, run: 'echo ${FLOWTOOL_CONSOLE_TOKEN:-unset}'}]")
    assert console.get(f"/runs/{run}/download").text == "unset\n"
    run = console.start(
        "env", "steps: [{id: env, type: script, run: [env], env: {T: '${{ secrets.FLOWTOOL_CONSOLE_TOKEN }}'}}]"
    )
    assert "missing_secret" in console.text(f"/runs/{run}")


def test_a_made_token_is_in_the_link_but_in_no_file_and_no_mcp_reply(project):
    console = Console(project, token="")
    run = console.start("asks", ASKS)
    replies = [
        project.call("workflow_status", run=run),
        project.call("workflow_answer", run=run, answer={"approved": True}),
    ]
    console.stop()
    assert len(console.token) >= 32
    assert console.token not in json.dumps(replies)
    assert not [
        path for path in project.home.rglob("*") if path.is_file() and console.token.encode() in path.read_bytes()
    ]


def test_the_browser_is_started_with_a_pass_that_works_once(project):
    browser = project.write("browser", f'#!/bin/sh\necho "$1" > "{project.dir}/opened"\n')
    browser.chmod(0o755)
    project.env["BROWSER"] = str(browser)
    console = Console(project, opens=True)
    code = eventually(lambda: re.search(r"#token=(.+)\n", project.read("opened")))[1]
    assert code != console.token
    assert [console.stranger.post("/sign-in", json={"token": code}).status_code for _ in range(2)] == [200, 401]
    console.stop()


def test_a_port_in_use_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = project.cli("console", "--no-open", "--port", taken.getsockname()[1])
    assert done.returncode == 2
    assert "Address already in use [cannot_listen]" in done.stderr
