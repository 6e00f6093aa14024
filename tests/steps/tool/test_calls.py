"""Arguments, replies and pages."""

import subprocess
from pathlib import Path

import pytest

from support.toolboxes import call, configure

pytestmark = pytest.mark.usefixtures("box")


def test_a_real_server_reads_a_repository(project):
    configure(project, git={"command": "mcp-server-git"})
    git = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    for arguments in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "Plant the seed"]):
        subprocess.run([*git, *arguments], cwd=project.dir, env=project.env, check=True)
    assert "Plant the seed" in project.result(call("git.git_log", repo_path="${{ project.dir }}"))


def test_types_survive_the_way_there_and_back(project):
    value = {"id": 123456789012345678901, "code": "007", "list": [1.5, None, True], "inner": {"none": None}}
    assert project.result(call("box.echo", value=value))["value"] == value


def test_null_is_sent_only_where_the_schema_allows_it(project):
    result = project.result(call("box.echo", text=None, maybe=None, value=None))
    assert result == {"text": "unset", "maybe": None, "value": None}


def test_a_number_keeps_its_spelling_where_the_tool_wants_text(project):
    result = project.result("""
        description: Versions.
        steps:
          - {id: echo, type: tool, tool: box.echo, args: {text: 1.10, maybe: true, value: 1.10}}
    """)
    assert result == {"text": "1.10", "maybe": "true", "value": 1.1}


def test_json_in_a_text_result_is_reachable_through_data(project):
    result = project.result("""
        description: Reads a field.
        steps:
          - {id: say, type: tool, tool: box.say, args: {text: '{"rows": [7, 8]}'}}
        result: ["${{ steps.say.data.rows[1] }}", "${{ steps.say.text }}"]
    """)
    assert result == [8, '{"rows": [7, 8]}']


def test_a_text_result_stays_text_whatever_it_looks_like(project):
    assert project.result(call("box.say", text="1.10")) == "1.10"


def test_a_tools_error_fails_the_step_and_keeps_the_text(project):
    reply = project.run(call("box.refuse", text="no such ticket"))
    assert reply["error"]["code"] == "tool_error"
    assert reply["error"]["message"] == "box.refuse failed: no such ticket"
    assert project.call("workflow_read", run=reply["run"], expr="steps.call.text")["value"] == "no such ticket"


def test_images_audio_and_blobs_become_files(project):
    text, files = project.result("""
        description: Media.
        steps: [{id: media, type: tool, tool: box.media}]
        result: ["${{ steps.media.text }}", "${{ steps.media.files }}"]
    """)
    assert text == "a caption\na note"
    assert [Path(file).suffix for file in files] == [".png", ".mp3", ".pdf"]
    assert {Path(file).read_bytes() for file in files} == {b"\x89PNG\r\n\x1a\n\x00\xff"}


def test_a_secret_reaches_the_tool_and_is_masked_in_its_reply(project):
    project.env["PHRASE"] = "open-sesame-123"
    shown = project.result("""
        description: Sends a secret.
        steps:
          - {id: say, type: tool, tool: box.say, args: {text: "${{ secrets.PHRASE }}"}}
          - {id: save, type: write_file, path: said.txt, content: "${{ steps.say.text }}"}
        result: ${{ steps.say.text }}
    """)
    assert project.read("said.txt") == "open-sesame-123"
    assert "sesame" not in shown


def test_items_of_a_read_only_tool_run_together(project):
    step = {"for_each": "[1, 2, 3, 4]", "timeout": "20s"}
    assert project.result(call("box.gather", step, key="four", size=4)) == ["four"] * 4


PAGES = {"items": "page.numbers", "next": '{"after": page.last}'}


def test_pages_are_joined_into_one_list(project):
    assert project.result(call("box.numbers", {"paginate": PAGES}, up_to=5)) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("tool", "args", "paginate", "code"),
    [
        ("box.numbers", {"up_to": 5}, PAGES | {"max_pages": 2}, "too_many_pages"),
        ("box.numbers", {"up_to": 5}, PAGES | {"next": "'abc'"}, "bad_page"),
        ("box.say", {"text": "prose"}, PAGES, "bad_page"),
        ("box.refuse", {"text": "no"}, PAGES, "tool_error"),
    ],
)
def test_paging_that_goes_wrong_fails_the_step(project, tool, args, paginate, code):
    assert project.error(call(tool, {"paginate": paginate}, **args))["code"] == code


@pytest.mark.parametrize(
    ("tool", "step", "code", "words"),
    [
        ("echo", {}, "bad_tool_name", "SERVER.TOOL; configured servers: box"),
        ("box.", {}, "bad_tool_name", "SERVER.TOOL"),
        ("crate.echo", {}, "unknown_server", "'crate' is in mcp_servers; configured servers: box"),
        ("box.numbers", {"paginate": {"items": "page.numbers"}}, "missing_key", "needs `next`"),
    ],
)
def test_the_checker_refuses_what_cannot_be_called(project, tool, step, code, words):
    [issue] = project.issues(call(tool, step))
    assert issue["code"] == code
    assert words in issue["message"]


def test_an_unknown_tool_is_refused_with_every_page_of_the_list(project):
    assert project.issues(call("box.ecko"))[0]["code"] == "unknown_tool"
    error = project.error(call("${{ 'box.ecko' }}"))
    assert error["code"] == "unknown_tool"
    assert "its tools: echo, about" in error["message"]
    assert "crash" in error["message"]


def test_a_tools_progress_is_shown_while_it_works(project):
    project.workflow("slow", call("box.meet", {"timeout": 20}, mine="slow", theirs="never"))
    assert any(b"slow is waiting" in line for line in project.spawn("run", "slow").stderr)
