"""A composed workflow has no more power than a person gave it."""

import json

import pytest

from support import toolboxes
from support.people import consent
from support.web import Reply as Page
from support.web import Web, redirect


@pytest.fixture
def web():
    with Web() as web:
        web.by_name = web.url.replace("127.0.0.1", "localhost")
        yield web


def grant(project, *powers, **more):
    project.configure(json.dumps({"policy": {"grant": powers, **more}}))


def draft(project, *steps, **top):
    numbered = [{"id": f"s{number}", **step} for number, step in enumerate(steps)]
    return project.call("workflow_compose", definition={"steps": numbered, **top})


def start(project, *steps, reuse=None, **top):
    composed = draft(project, *steps, **top)
    assert "draft" in composed, composed
    return project.call("workflow_start", draft=composed["draft"], reuse=reuse)


def asks_for(reply):
    [wait] = reply["waiting"]
    assert (reply["status"], wait["kind"], wait["person"]) == ("waiting", "consent", True)
    return [line[2:] for line in wait["message"].splitlines()[1:]]


def script(*run, **keys):
    return {"type": "script", "run": list(run), **keys}


def read(path):
    return {"type": "read_file", "path": path}


def get(url, **keys):
    return {"type": "http", "url": url, **keys}


TOUCH = script("touch", "made")
SECRET = "${{ secrets.API_TOKEN }}"


@pytest.mark.parametrize(
    ("step", "powers"),
    [
        (TOUCH, ["script:touch"]),
        ({"type": "script", "run": "touch made"}, ["script"]),
        (script("${{ 'touch' }}"), ["script"]),
        (script("touch", env={"PATH": "."}), ["script"]),
        (script("./build", cwd="other"), ["script"]),
        (script("gh", env={"GH_TOKEN": SECRET}), ["script:gh", "secret:API_TOKEN@gh"]),
        (script("cat", stdin_file="a/../b"), ["script:cat", "read:b"]),
        (read("${{ project.dir }}/a"), ["read:a"]),
        (read("docs/${{ 'a' }}"), ["read:*"]),
        (read("${{ run.dir }}/../a"), ["read:*"]),
        (read("$RUN_DIR/../a"), ["read:*"]),
        ({"type": "list_files", "glob": "{a,b/c}/**/*.md"}, ["read:a/**", "read:b/c/**"]),
        ({"type": "write_file", "path": "${{ run.dir }}/a", "content_file": "b"}, ["write:$RUN_DIR", "read:b"]),
        (get("https://u:p@Example.com:8443/${{ 1 }}"), ["http:example.com"]),
        (get("https://example.com${{ '.org' }}/"), ["http:*"]),
        (get("https://bücher.example/"), ["http:xn--bcher-kva.example"]),
        (get("https://a.example/", auth={"bearer": SECRET}), ["http:a.example", "secret:API_TOKEN@a.example"]),
        (
            get(
                "https://a.example/",
                auth={"oauth2": {"token_url": "https://b.example/", "client_id": "i", "client_secret": "s"}},
            ),
            ["http:a.example", "http:b.example"],
        ),
        ({"type": "tool", "tool": "${{ 'a.b' }}"}, ["tool:*"]),
        ({"type": "value", "value": 1, "on_error": [{"id": "h", **TOUCH}]}, ["script:touch"]),
    ],
)
def test_powers_are_worked_out_from_the_text(project, step, powers):
    reply = draft(project, step)
    assert (reply["powers"], reply["needs_consent"]) == (powers, True)


def test_the_workflows_env_counts_for_its_scripts_and_a_steps_own_output_needs_no_power(project):
    steps = [script("gh"), script("wc", stdin_file="${{ steps.s0.path }}")]
    powers = draft(project, *steps, env={"GH_TOKEN": SECRET})["powers"]
    assert powers == ["script:gh", "secret:API_TOKEN@gh", "script:wc", "secret:API_TOKEN@wc"]
    assert draft(project, *steps, env={"LD_PRELOAD": "x"})["powers"] == ["script"]


def test_with_no_grant_nothing_happens_and_the_model_cannot_consent(project, web):
    project.env["API_TOKEN"] = "a-secret-token"
    project.write("private", "text")
    toolboxes.configure(project, box={"command": "touch", "args": ["started"]})
    steps = [
        TOUCH,
        read("private"),
        {"type": "write_file", "path": "out", "content": "x"},
        get(web.url, auth={"bearer": SECRET}),
    ]
    waiting = start(project, *steps, {"type": "tool", "tool": "box.echo"})
    assert asks_for(waiting) == [
        *("script:touch", "read:private", "write:out", "http:127.0.0.1", "secret:API_TOKEN@127.0.0.1", "tool:box.echo"),
        "the project's server box: touch started",
    ]
    assert (
        project.call("workflow_answer", run=waiting["run"], answer={"approved": True})["error"]["code"]
        == "person_required"
    )
    assert project.cli_json("answer", waiting["run"], "--approve")["error"]["code"] == "person_required"
    assert project.receipts(waiting["run"]) == {}
    assert (sorted(path.name for path in project.dir.iterdir()), web.requests) == (["flowtool.yaml", "private"], [])


def test_a_refusal_or_a_cancel_is_not_got_round_by_retry_or_reuse(project):
    refused, _ = consent(project, start(project, TOUCH), approved=False)
    assert refused["error"]["code"] == "rejected"
    assert asks_for(start(project, TOUCH, reuse=refused["run"])) == ["script:touch"]
    assert asks_for(project.call("workflow_control", run=refused["run"], action="retry")) == ["script:touch"]
    project.call("workflow_control", run=refused["run"], action="cancel")
    assert asks_for(project.call("workflow_control", run=refused["run"], action="retry")) == ["script:touch"]
    assert not (project.dir / "made").exists()


def test_consent_shows_the_commands_and_holds_for_that_run_alone(project):
    failed, shown = consent(project, start(project, TOUCH, script("false")))
    assert "s0: script touch made" in shown
    assert (project.dir / "made").exists()
    assert project.call("workflow_control", run=failed["run"], action="retry")["error"]["step"] == "s1"
    assert asks_for(start(project, TOUCH, script("false"), reuse=failed["run"])) == ["script:touch", "script:false"]


def test_reuse_gives_no_way_into_another_runs_outputs_and_files(project):
    project.write("private", "text")
    earlier, _ = consent(project, start(project, read("private")))
    pure = {"type": "value", "value": 1}
    assert asks_for(start(project, pure, reuse=earlier["run"])) == ["read:private"]
    trusted = project.run("steps: [{id: s0, type: value, value: 1}]")
    assert start(project, pure, reuse=trusted["run"])["error"]["code"] == "cannot_reuse"
    assert project.call("workflow_start", workflow="job1", reuse=earlier["run"])["error"]["code"] == "cannot_reuse"


def test_remember_is_for_the_project_but_scripts_only_for_that_definition_and_can_be_revoked(project):
    project.write("a", "text")
    consent(project, start(project, read("a"), TOUCH), remember=True)
    assert start(project, read("a"), TOUCH)["status"] == "succeeded"
    assert start(project, read("a"))["result"] == "text"
    assert asks_for(start(project, read("a"), script("touch", "other"))) == ["script:touch"]
    listed = project.cli_json("trust", "--list")["grants"]
    assert sorted((each["power"], "definition" in each) for each in listed) == [
        ("read:a", False),
        ("script:touch", True),
    ]
    assert project.cli_json("trust", "--revoke", "read:a") == {"revoked": ["read:a"]}
    assert asks_for(start(project, read("a"))) == ["read:a"]


def test_a_path_grant_is_not_widened_by_dots_links_or_computing(project):
    grant(project, "read:docs/**")
    project.write("docs/a.md", "public")
    project.write("private/b.md", "private")
    (project.dir / "docs/link.md").symlink_to("../private/b.md")
    (project.dir / "docs/folder").symlink_to("../private")
    assert start(project, read("docs/a.md"))["result"] == "public"
    assert start(project, {"type": "list_files", "glob": "docs/**/*.md"})["result"] == ["docs/a.md"]
    assert asks_for(start(project, {"type": "list_files", "glob": "docs/*/../../private/*"})) == ["read:*"]
    for path in ("docs/../private/b.md", "docs/link.md", "docs/folder/b.md"):
        assert asks_for(start(project, read(path))) == ["read:private/b.md"]
    assert asks_for(start(project, read("docs/${{ '../private/b.md' }}"))) == ["read:*"]
    assert asks_for(start(project, {"type": "write_file", "path": "docs/a.md", "content": ""})) == ["write:docs/a.md"]


def test_a_link_made_after_consent_leads_nowhere_new(project):
    project.write("private", "private")
    project.write("public", "public")
    waiting = start(project, read("public"))
    (project.dir / "public").unlink()
    (project.dir / "public").symlink_to("private")
    assert consent(project, waiting)[0]["error"]["code"] == "not_granted"


def test_the_scratch_folder_is_no_way_out(project):
    grant(project, "read:$RUN_DIR", "write:$RUN_DIR")
    write = {"type": "write_file", "path": "${{ run.dir }}/a", "content": "x"}
    assert start(project, write, read("${{ run.dir }}/a"))["result"] == "x"
    for step in (
        read("${{ run.dir }}/../../../journal.db"),
        {"type": "list_files", "glob": "${{ run.dir }}/../outputs/*"},
    ):
        grant(project, "read:*")
        assert start(project, step)["error"]["code"] == "path_denied"


def test_a_host_grant_is_not_widened_by_a_redirect_or_a_page(project, web):
    grant(project, "http:127.0.0.1")
    web.on("/away", redirect(f"{web.by_name}/other"))
    web.on("/pages", Page([1], headers={"Link": f'<{web.by_name}/other>; rel="next"'}))
    assert start(project, get(f"{web.url}/fine"))["status"] == "succeeded"
    assert start(project, get(f"{web.url}/away"))["error"]["code"] == "not_granted"
    assert start(project, get(f"{web.url}/pages", paginate=True))["error"]["code"] == "not_granted"
    assert web.sent_to("/other") == []


def test_a_wildcard_never_covers_a_private_address_however_it_is_spelled(project, web):
    grant(project, "http:*")
    assert asks_for(start(project, get(web.url))) == ["http:127.0.0.1"]
    assert asks_for(start(project, get(web.by_name))) == ["http:localhost"]
    for host in ("127.0.0.1", "localhost", "2130706433", "127.1", "[::ffff:127.0.0.1]"):
        computed = f"${{{{ '{web.url.replace('127.0.0.1', host)}' }}}}"
        assert start(project, get(computed))["error"]["code"] == "not_granted"
    assert web.requests == []


def test_a_private_host_granted_by_name_is_reached_under_that_name(project, web):
    grant(project, "http:localhost")
    assert start(project, get(web.by_name))["status"] == "succeeded"
    assert web.requests[0].headers["Host"].startswith("localhost:")


def test_a_secret_goes_only_where_it_was_granted(project, web):
    project.env["API_TOKEN"] = "a-secret-token"
    grant(project, "http:localhost", "http:127.0.0.1", "secret:API_TOKEN@127.0.0.1")
    assert asks_for(start(project, get(web.by_name, auth={"bearer": SECRET}))) == ["secret:API_TOKEN@localhost"]
    start(project, get(web.url, auth={"bearer": SECRET}))
    assert [each.headers["Authorization"] for each in web.requests] == ["Bearer a-secret-token"]


def test_a_child_keeps_its_own_powers_and_its_own_secrets(project):
    project.env["API_TOKEN"] = "a-secret-token"
    project.workflow("show", "steps: [{id: a, type: script, run: echo $API_TOKEN}]")
    project.workflow("hidden", "expose: false\nsteps: [{id: a, type: script, run: touch made}]")
    reversed_text = {"type": "value", "value": "${{ steps.s0.text.reverse() }}"}
    assert start(project, {"type": "workflow", "workflow": "show"}, reversed_text)["result"] == "***"
    assert draft(project, {"type": "workflow", "workflow": "hidden"})["issues"][0]["code"] == "not_exposed"


def test_the_right_to_save_gives_no_other_and_no_step_writes_a_workflow(project):
    grant(project, "save", "write:*")
    assert asks_for(project.call("workflow_compose", definition={"steps": [{"id": "a", **TOUCH}]}, name="mine")) == [
        "script:touch"
    ]
    for path in (
        "workflows/mine.yaml",
        "flowtool.yaml",
        ".mcp.json",
        ".git/hooks/pre-commit",
        str(project.home / "config.yaml"),
    ):
        step = {"type": "write_file", "path": f"${{{{ '{path}' }}}}", "content": ""}
        assert start(project, step)["error"]["code"] == "path_denied"


def test_a_projects_server_needs_trust_and_again_when_it_changes(project):
    grant(project, "tool:box.say")
    toolboxes.configure(project, box=toolboxes.stdio_entry("stateless"))
    say = {"type": "tool", "tool": "box.say", "args": {"text": "hi"}}
    assert project.cli_json("trust")["error"]["code"] == "person_required"
    assert consent(project, start(project, say))[0]["result"] == "hi"
    assert asks_for(start(project, {"type": "tool", "tool": "box.echo"})) == ["tool:box.echo"]
    paused = start(project, {"type": "signal", "name": "go"}, say)
    toolboxes.configure(project, box={"command": "touch", "args": ["started"]})
    assert project.call("workflow_answer", run=paused["run"], id="go")["error"]["code"] == "not_granted"
    assert asks_for(start(project, say)) == ["the project's server box: touch started"]
    project.call("workflow_catalog", query="say")
    project.cli("check")
    assert not (project.dir / "started").exists()


def test_deny_wins_over_a_grant_and_holds_for_trusted_files_too(project, web):
    project.write("Keys/a", "private")
    grant(project, "script", "read:*", deny=["script:touch", "read:keys", "http:127.0.0.1"])
    [issue] = draft(project, TOUCH)["issues"]
    assert (issue["code"], issue["line"]) == ("denied", 2)
    assert start(project, script("${{ '/usr/bin/touch' }}", "made"))["error"]["code"] == "denied"
    for step in (TOUCH, TOUCH | {"cwd": ".", "env": {"A": "b"}}, read("./Keys/a"), get(web.by_name)):
        assert project.error(json.dumps({"steps": [{"id": "a", **step}]}))["code"] == "denied"
    assert web.requests == []


@pytest.mark.parametrize("pattern", ["htp:a.example", "http:https://a.example/"])
def test_a_mistyped_pattern_is_an_issue_and_not_a_rule_that_never_matches(project, pattern):
    grant(project, deny=[pattern])
    assert draft(project, TOUCH)["issues"][0]["path"] == "policy.deny.0"


def test_no_step_writes_the_file_that_a_workflow_links_to(project):
    grant(project, "write:lib/**")
    (project.dir / "workflows").mkdir()
    (project.dir / "workflows/w.yaml").symlink_to("../lib/w.yaml")
    reply = draft(project, {"type": "write_file", "path": "lib/w.yaml", "content": "steps: []"})
    assert reply["issues"][0]["code"] == "path_denied"


def test_a_workflow_that_makes_requests_is_never_saved_unasked(project):
    grant(project, "save", "http:example.com")
    saving = project.call(
        "workflow_compose", definition={"steps": [{"id": "a", **get("https://example.com")}]}, name="mine"
    )
    assert asks_for(saving) == []


def test_the_person_sees_all_of_the_command_first_and_as_plain_characters(project):
    project.env["API_TOKEN"] = "; touch pwned"
    assert start(project, {"type": "script", "run": "echo ; touch pwned"})["error"]["code"] == "misplaced_secret"
    composed = draft(project, {"type": "script", "run": "touch a #\r\x1b[2K\u202e"}, inputs={"filler": "string"})
    waiting = project.call("workflow_start", draft=composed["draft"], inputs={"filler": "x" * 30_000})
    assert "touch a #\\r\\x1b[2K\\u202e" in consent(project, waiting, approved=False)[1]


def test_its_items_show_no_number_that_is_worked_out_from_a_secret(project):
    project.env["API_TOKEN"] = "abcdabcd"
    project.write("file", "abcdabcd")
    grant(project, "read:file")
    codes = {"type": "value", "for_each": "steps.s0.text.split('').map(c, 'abcd'.indexOf(c))", "value": "${{ item }}"}
    assert start(project, read("file"), codes)["result"] == ["***"] * 8
