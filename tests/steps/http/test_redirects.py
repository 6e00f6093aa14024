import pytest

from support.web import Reply, redirect, workflow


@pytest.mark.parametrize(
    ("method", "status", "then"),
    [
        ("POST", 302, ("GET", b"")),
        ("PUT", 303, ("GET", b"")),
        ("POST", 307, ("POST", b"payload")),
        ("DELETE", 302, ("DELETE", b"payload")),
    ],
)
def test_a_redirect_keeps_or_drops_method_and_body(project, web, method, status, then):
    project.write("body.txt", "payload")
    web.on("/a/old", redirect("new", status))
    web.on("/a/new", Reply("moved"))
    assert project.result(workflow(url=f"{web.url}/a/old", method=method, body_file="body.txt")) == "moved"
    assert (web.requests[1].method, web.requests[1].body) == then


def test_credentials_follow_a_redirect_only_within_the_origin(project, web, elsewhere):
    web.on("/a", Reply(status=302, headers={"Location": "/b", "Set-Cookie": "session=1"}))
    web.on("/b", redirect(f"{elsewhere.url}/c"))
    elsewhere.on("/c", Reply(status=401))
    error = project.error(workflow(url=f"{web.url}/a", auth={"bearer": "token"}, headers={"X-Key": "key"}))
    names = ("Authorization", "X-Key", "Cookie")
    assert [web.requests[1].headers[name] for name in names] == ["Bearer token", "key", "session=1"]
    assert [elsewhere.requests[0].headers[name] for name in names] == [None, None, None]
    assert f"auth and headers go only to {web.url}" in error["message"]


def test_a_body_is_not_sent_on_to_another_origin(project, web, elsewhere):
    web.on("/", redirect(elsewhere.url, 307))
    assert project.error(workflow(url=web.url, form={"password": "p"}))["code"] == "bad_redirect"
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("location", "code"), [("/", "bad_redirect"), ("file:///notes.txt", "bad_url"), ("mailto:a", "bad_url")]
)
def test_a_redirect_that_leads_nowhere_fails(project, web, location, code):
    web.on("/", redirect(location))
    assert project.error(workflow(url=web.url))["code"] == code


def test_a_redirect_listed_in_ok_codes_is_the_response(project, web):
    web.on("/", redirect("/next"))
    assert project.result(workflow("steps.it.headers.location", url=web.url, ok_codes=[302])) == "/next"


def test_cookies_do_not_pass_between_steps(project, web):
    web.on("/", Reply(headers={"Set-Cookie": "session=1"}))
    project.result(workflow("1", url=web.url, for_each="[1, 2]", concurrency=1))
    assert [request.headers["Cookie"] for request in web.requests] == [None, None]


def test_a_cookie_that_is_not_ascii_goes_back_after_a_redirect(project, web):
    cookie = "name=Zoë".encode().decode("latin-1")  # as the test's server spells UTF-8
    web.on("/", Reply(status=302, headers={"Location": "/next", "Set-Cookie": cookie}))
    project.result(workflow("1", url=web.url))
    assert web.requests[1].headers["Cookie"] == cookie
