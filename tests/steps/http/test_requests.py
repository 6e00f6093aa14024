import gzip
import json
import socket

import pytest

from support.web import Reply, workflow

AWKWARD = 'it\'s "x"\nkey: ${{ 1 + 1 }} & ü/?#'
VALUES = {"id": 12345678901234567890, "zip": "007", "none": None, "list": [1, 2.5, True]}


def test_json_keeps_its_types_in_both_directions(project, web):
    web.on("/in", Reply(VALUES))
    web.on("/out", lambda request: Reply(request.body, headers={"Content-Type": "application/hal+json"}))
    result = project.result(f"""
description: Pass JSON on.
steps:
  - {{id: a, type: http, url: "{web.url}/in"}}
  - {{id: b, type: http, url: "{web.url}/out", json: "${{{{ steps.a.data }}}}"}}
""")
    assert result == VALUES
    sent = web.requests[1]
    assert (sent.method, sent.headers["Content-Type"]) == ("POST", "application/json")
    assert json.loads(sent.body) == VALUES


def test_a_value_stays_one_value_in_path_query_and_form(project, web):
    project.result(
        """
description: Send awkward text.
inputs: {base: string, text: string}
steps:
  - id: it
    type: http
    url: ${{ inputs.base }}/users/${{ inputs.text }}
    query: {q: "${{ inputs.text }}", version: 1.10}
    form: {q: "${{ inputs.text }}", tag: [a, 2], gone: null}
""",
        base=web.url,
        text=AWKWARD,
    )
    [sent] = web.requests
    encoded = "it%27s%20%22x%22%0Akey%3A%20%24%7B%7B%201%20%2B%201%20%7D%7D%20%26%20%C3%BC%2F%3F%23"
    assert sent.target == f"/users/{encoded}?q={encoded}&version=1.10"
    assert sent.body.decode() == f"q={encoded.replace('%20', '+')}&tag=a&tag=2"


def test_headers_may_set_the_bodys_type_but_not_its_length(project, web):
    headers = {"Content-Type": "text/csv", "Content-Length": 1}
    project.result(workflow("1", url=web.url, body="a,é", headers=headers))
    [sent] = web.requests
    assert (sent.headers.get_all("Content-Type"), sent.body.decode()) == (["text/csv"], "a,é")


def test_query_merges_with_the_urls_own_and_null_drops(project, web):
    project.result(
        workflow(
            "steps.it.text",
            url=f"{web.url}/?sig=a%2fb,c&flag&page=1&old=1",
            query={"page": 2, "old": None, "tag": ["a", None, True]},
            headers={"X-Count": 3, "X-Gone": None, "User-Agent": None},
        )
    )
    [sent] = web.requests
    assert sent.target == "/?sig=a%2fb,c&flag&page=2&tag=a&tag=true"
    assert [sent.headers[name] for name in ("X-Count", "X-Gone", "User-Agent")] == ["3", None, None]


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"headers": {"X-Note": "a\r\nX-Admin: 1"}}, "bad_request", "x-note holds a line break"),
        ({"headers": {"X Note": "a"}}, "bad_request", "not a valid header name"),
        ({"method": "GET /"}, "bad_request", "not an HTTP method"),
        ({"url": "${{ 'file:///notes.txt' }}"}, "bad_url", "must start with http://"),
        ({"body_file": "${{ '../outside.txt' }}"}, "path_denied", "outside.txt"),
        ({"body_file": "missing.txt"}, "file_not_found", "missing.txt"),
    ],
)
def test_a_request_that_is_not_valid_is_never_sent(project, web, keys, code, words):
    error = project.error(workflow(**{"url": web.url, **keys}))
    assert error["code"] == code
    assert words in error["message"]
    assert web.requests == []


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"json": {}, "form": {}}, "json and form"),
        ({"auth": {"bearer": "a", "basic": {"user": "b"}}}, "exactly one of bearer"),
        ({"auth": {"api_key": {"value": "a"}}}, "exactly one of header, query"),
        ({"url": "localhost/${{ 1 }}"}, "must start with http://"),
        ({"encoding": "base64"}, "text encoding"),
    ],
)
def test_mistakes_in_the_keys_are_found_before_the_run(project, web, keys, words):
    [issue] = project.run(workflow(**{"url": web.url, **keys}))["issues"]
    assert words in issue["message"]


def test_bytes_pass_unchanged_from_a_download_to_an_upload(project, web):
    blob = bytes(range(256)) * 10_000
    web.on("/down", Reply(gzip.compress(blob), headers={"Content-Encoding": "gzip"}))
    project.result(f"""
description: Copy a file.
steps:
  - {{id: a, type: http, url: "{web.url}/down"}}
  - {{id: b, type: http, method: put, url: "{web.url}/up", body_file: "${{{{ steps.a.path }}}}"}}
""")
    assert (web.requests[1].method, web.requests[1].body) == ("PUT", blob)


@pytest.mark.parametrize(
    ("reply", "keys", "output"),
    [
        (Reply(b"1.10", headers={"Content-Type": "text/plain"}), {}, "1.10"),
        (Reply(b"caf\xe9", headers={"Content-Type": "text/plain; charset=ISO-8859-1"}), {}, "café"),
        (Reply(b'["\xe9"]', headers={"Content-Type": "application/json; charset=cp1252"}), {}, ["é"]),
        (Reply("é".encode(), headers={"Content-Type": "text/plain; charset=nonsense"}), {}, "é"),
        (Reply(b"a\n\xe9"), {"encoding": "cp1252", "parse": "csv"}, [{"a": "é"}]),
        (Reply(status=204, headers={"Content-Type": "application/json"}), {}, ""),
        (Reply({"a": 1}), {"method": "HEAD"}, ""),
        (Reply({"found": False}, 404), {"ok_codes": [200, 404]}, {"found": False}),
    ],
)
def test_the_output_follows_the_content_type(project, web, reply, keys, output):
    web.on("/", reply)
    steps = [{"id": "it", "type": "http", "url": web.url, **keys}]
    assert project.result(json.dumps({"description": "A request.", "steps": steps})) == output


def test_a_failure_shows_the_request_and_the_start_of_the_body(project, web):
    web.on("/", Reply(b"No such thing. " * 1000, 404))
    error = project.error(workflow(url=web.url + "/", query={"q": "a b"}))
    assert error["code"] == "http_status"
    assert f"GET {web.url}/?q=a%20b gave 404 Not Found: No such thing." in error["message"]
    assert len(error["message"]) < 700


def test_a_failed_response_stays_readable(project, web):
    web.on("/", Reply({"why": "taken"}, 409, {"X-Request-Id": "r1"}))
    read = "[steps.it.status, steps.it.status_code, steps.it.headers['x-request-id'], steps.it.data.why]"
    assert project.result(workflow(read, url=web.url, on_error="continue")) == ["failed", 409, "r1", "taken"]


@pytest.mark.parametrize("retry_after", ["0", "Wed, 21 Oct 2015 07:28:00 GMT"])
def test_retry_after_replaces_the_delay(project, web, retry_after):
    web.on("/", Reply(status=429, headers={"Retry-After": retry_after}), Reply("done"))
    retry = {"attempts": 2, "delay": "1h", "max_delay": "1h"}
    assert project.result(workflow(url=web.url, retry=retry)) == "done"


def test_a_refused_connection_says_so(project):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/"
        error = project.error(workflow(url=url))
    assert error["code"] == "connection_failed"
    assert f"GET {url} failed: Connection refused" in error["message"]


def test_a_body_that_is_cut_short_fails(project, web):
    web.on("/", Reply(b"half", headers={"Content-Length": 8}))
    assert project.error(workflow("steps.it.text", url=web.url))["code"] == "connection_failed"


def test_a_slow_server_outlasts_the_http_librarys_default_timeout(project, web):
    # The five seconds that httpx would allow can't be stood in for by an event.
    web.on("/", lambda _: web.closing.wait(5.3) or Reply("late"))
    assert project.result(workflow(url=web.url)) == "late"


@pytest.mark.parametrize(("keys", "attempts"), [({}, 2), ({"json": {}}, 1)])
def test_after_the_steps_timeout_only_a_get_is_tried_again(project, web, keys, attempts):
    project.result(workflow("1", url=f"{web.url}/warm"))
    web.on("/", lambda _: web.closing.wait() and None)
    error = project.error(workflow(url=web.url, timeout="300ms", retry={"attempts": 2, "delay": 0}, **keys))
    assert error["code"] == "timeout"
    assert len(web.sent_to("/")) == attempts
