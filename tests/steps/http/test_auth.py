import json
from base64 import b64encode
from urllib.parse import parse_qs

import pytest

from support.web import Reply, redirect, workflow

SECRET = "s3cret/+ välue"
REFERENCE = "${{ secrets.API_LOGIN }}"


def basic(text):
    return "Basic " + b64encode(text.encode()).decode()


def grant(token, **more):
    return Reply({"access_token": token, "token_type": "bearer", **more})


def echo_refusal(request):
    return Reply(f"{request.target} {request.headers['Authorization']}".encode("latin-1"), 403)


@pytest.fixture(autouse=True)
def _secret(project):
    project.env["API_LOGIN"] = SECRET


@pytest.fixture
def oauth(web):
    client = {"token_url": f"{web.url}/token", "client_id": "me", "client_secret": REFERENCE}
    return {"url": f"{web.url}/api", "auth": {"oauth2": {**client, "scopes": ["a", "b"], "audience": "api"}}}


def tokens_sent(web):
    return [request.headers["Authorization"].removeprefix("Bearer ") for request in web.sent_to("/api")]


@pytest.mark.parametrize(
    ("auth", "target", "authorization"),
    [
        ({"bearer": REFERENCE}, "/", f"Bearer {SECRET}"),
        ({"basic": {"user": "me", "password": REFERENCE}}, "/", basic(f"me:{SECRET}")),
        ({"api_key": {"header": "Authorization", "value": REFERENCE}}, "/", SECRET),
        ({"api_key": {"query": "key", "value": REFERENCE}}, "/?key=s3cret%2F%2B%20v%C3%A4lue", ""),
    ],
)
def test_a_credential_reaches_the_server_but_not_the_error(project, web, auth, target, authorization):
    web.on("/", echo_refusal)
    error = project.error(workflow(url=web.url, auth=auth))
    [sent] = web.requests
    assert sent.target == target
    assert sent.headers.get("Authorization", "").encode("latin-1").decode() == authorization
    assert "403 Forbidden" in error["message"]
    assert "s3cret" not in error["message"]
    assert basic(f"me:{SECRET}")[10:22] not in error["message"]


def test_a_secret_at_the_edge_of_the_quoted_body_does_not_show_in_part(project, web):
    web.on("/", Reply(b"x " * 244 + SECRET.encode() + b" more", 500))
    assert "s3cret" not in project.error(workflow(url=web.url, auth={"bearer": REFERENCE}))["message"]


def test_a_login_in_the_url_is_sent_as_basic(project, web):
    project.result(workflow("1", url=web.url.replace("//", f"//me:{REFERENCE}@")))
    assert web.requests[0].headers["Authorization"] == basic(f"me:{SECRET}")


def test_a_key_in_the_query_stays_with_its_origin(project, web, elsewhere):
    web.on("/", redirect(f"{elsewhere.url}/file"))
    project.result(workflow("1", url=web.url, auth={"api_key": {"query": "key", "value": REFERENCE}}))
    assert elsewhere.requests[0].target == "/file"


def test_concurrent_requests_share_one_oauth_token(project, web, oauth):
    web.on("/token", grant("first-token", expires_in=3600))
    project.result(workflow("1", for_each="[1, 2, 3, 4]", **oauth))
    [asked] = web.sent_to("/token")
    assert asked.headers["Authorization"] == basic("me:s3cret%2F%2B%20v%C3%A4lue")
    assert asked.body == b"grant_type=client_credentials&scope=a+b&audience=api"
    assert tokens_sent(web) == ["first-token"] * 4


def test_an_expired_token_is_replaced(project, web, oauth):
    web.on("/token", grant("first-token", expires_in=0), grant("second-token", expires_in="3600"))
    project.result(workflow("1", for_each="[1, 2, 3]", concurrency=1, **oauth))
    assert tokens_sent(web) == ["first-token", "second-token", "second-token"]


@pytest.mark.parametrize(("second", "status"), [(200, "succeeded"), (401, "failed")])
def test_a_refused_token_is_renewed_once(project, web, oauth, second, status):
    web.on("/token", grant("first-token"), grant("second-token"))
    web.on("/api", Reply(status=401), Reply(status=second))
    assert project.run(workflow("1", **oauth))["status"] == status
    assert tokens_sent(web) == ["first-token", "second-token"]


def test_a_provider_may_want_the_client_in_the_form(project, web, oauth):
    web.on("/token", Reply({"error": "invalid_client"}, 401), grant("first-token"))
    project.result(workflow("1", **oauth))
    assert parse_qs(web.sent_to("/token")[1].body.decode())["client_secret"] == [SECRET]
    assert tokens_sent(web) == ["first-token"]


def test_an_oauth_token_is_masked_in_the_result(project, web, oauth):
    web.on("/token", grant("first-token"))
    web.on("/api", lambda request: Reply({"seen": request.headers["Authorization"]}))
    result = project.result(workflow(**oauth))
    assert result["seen"].startswith("Bearer ")
    assert "first-token" not in json.dumps(result)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply({"error": "invalid_scope"}, 400), "invalid_scope"),
        (Reply({"id_token": "other-token"}), "its keys are id_token."),
        (Reply(b"<html>"), "not a JSON object"),
    ],
)
def test_a_token_endpoint_that_gives_no_token_fails_the_step(project, web, oauth, reply, words):
    web.on("/token", reply)
    error = project.error(workflow(**oauth))
    assert error["code"] == "auth_failed"
    assert words in error["message"]
    assert web.sent_to("/api") == []
