"""The manual's examples, and the daily digest, do what it says."""

import configparser
import json
import plistlib
import re
import shlex
import shutil

from flowtool.cli.arguments import parser
from support.manual import examples
from support.project import REPOSITORY, eventually
from support.web import Reply, Web

PAGE = "unattended.md"
PING, DRAIN, TELL_ME = examples(PAGE, "yaml")
COMMANDS = [
    shlex.split(line)[2:] for block in examples(PAGE, "console") for line in block.splitlines() if "$ flowtool" in line
]


def feed(*titles):
    items = "".join(f"<item><title>{title}</title><link>https://news.example/{title}</link></item>" for title in titles)
    return Reply(f"<rss><channel>{items}</channel></rss>".encode(), headers={"Content-Type": "application/rss+xml"})


def test_the_daily_digest_has_only_what_is_new_each_morning(project, person, tick):
    project.write("workflows/.keep", "")
    shutil.copy(REPOSITORY / "workflows/daily_digest.yaml", project.dir / "workflows")
    with Web() as web:
        web.on("/feed", feed("b", "a"), feed("c", "b"), feed("c", "b", "a"))
        person("set", workflow="daily_digest", inputs={"feed": f"{web.url}/feed"}, timezone="UTC")
        ticks = [tick("daily_digest")["history"][0] for _ in range(3)]
    assert [each["at"] for each in ticks] == [f"2027-06-0{day}T08:00:00+00:00" for day in (2, 3, 4)]
    assert [project.call("workflow_status", run=each["run"])["result"]["titles"] for each in ticks] == [
        ["b", "a"],
        ["c"],
        [],
    ]
    entry = "- {0} <https://news.example/{0}>\n".format
    assert re.split(r"## .*\n\n", project.read("DIGEST.md")) == ["", entry("b") + entry("a") + "\n", entry("c") + "\n"]


def test_the_cron_lines_and_the_files_own_schedule_can_be_set(project, clock, person):
    project.workflow("ping", PING)
    assert person("set", workflow="ping")["next_runs"][0] == "2027-06-01T09:10:00+01:00"
    table = (REPOSITORY / "docs" / PAGE).read_text().partition("| Line | Fires |")[2].partition("\n\n")[0]
    firsts = [person("set", id="ping", cron=line)["next_runs"][0][5:19] for line in re.findall(r"\n\| `(.*?)`", table)]
    assert firsts == [
        "06-01T09:30:00",
        "06-01T09:15:00",
        "06-30T18:00:00",
        "06-08T07:00:00",
        "06-01T09:00:40",
        "06-02T00:00:00",
    ]


def test_the_goal_is_met_and_the_chat_hears_only_of_that(project, person, tick):
    project.env["CHAT_TOKEN"] = "swordfish-1234"
    project.configure("notify: tell_me")
    project.workflow("drain", DRAIN)
    command = parser().parse_args(COMMANDS[-1])
    with Web() as web:
        project.workflow("tell_me", TELL_ME.replace("https://chat.example", web.url))
        person("set", workflow=command.target, cron=command.cron, goal=json.loads(command.goal))
        assert [tick("drain")["status"] for _ in range(3)] == ["active", "active", "met"]
        eventually(lambda: [each["status"] for each in person("runs", workflow="tell_me")] == ["succeeded"] * 3)
    [post] = web.requests
    assert (
        json.loads(post.body)["text"]
        == 'drain succeeded: {"left":-20}\nThe schedule drain has met its goal, and ended.'
    )


def test_the_commands_and_service_files_are_well_formed():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(examples(PAGE, "ini")[0])
    agent = plistlib.loads(examples(PAGE, "xml")[0].encode())
    for command in (shlex.split(unit["Service"]["ExecStart"]), agent["ProgramArguments"]):
        assert parser().parse_args(command[1:]).function == "serving:worker"
    assert all(parser().parse_args(command).function for command in COMMANDS)
