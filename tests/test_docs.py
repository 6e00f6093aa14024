"""The manual's examples are valid, its links lead somewhere, and it lists what the code has."""

import re
from dataclasses import fields

import pytest

from flowtool.language.settings.limits import Limits
from support.people import consent
from support.project import REPOSITORY
from support.web import Reply, Web

PAGES = sorted([REPOSITORY / "README.md", *(REPOSITORY / "docs").rglob("*.md")])
SOURCES = [path for folder in ("plugin", "steps") for path in (REPOSITORY / folder).rglob("*.py")]
_TESTED_ELSEWHERE = ("checking.md", "step-types.md")  # mistakes made on purpose, and a plug-in
_NEEDS_THE_READERS_CONFIG = ("unknown_server", "unknown_agent", "unknown_workflow", "no_model")


def workflows_in(page):
    blocks = re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.S | re.M)
    return [block for block in blocks if re.match(r"(#.*\n)*(description|inputs|steps):", block)]


def example(page, number=0):
    return workflows_in(REPOSITORY / page)[number]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if workflows_in(page) and page.name not in _TESTED_ELSEWHERE],
    ids=lambda page: page.name,
)
def test_each_workflow_in_the_manual_passes_the_checker(project, page):
    for text in workflows_in(page):
        reply = project.call("workflow_compose", definition=text, dry_run=True)
        assert "plan" in reply or {each["code"] for each in reply["issues"]} <= set(_NEEDS_THE_READERS_CONFIG), reply


def test_the_first_example_of_the_language_gives_what_it_says(project):
    for name, lines in {"a": 1, "b": 3, "c": 2}.items():
        project.write(f"{name}.txt", "\n" * lines)
    longest = project.result(example("docs/workflows.md"), glob="*.txt", top=2)
    assert longest == [{"file": "b.txt", "lines": 3}, {"file": "c.txt", "lines": 2}]


def test_the_examples_on_git_give_what_they_say(project):
    commit = "git -c user.name=Tester -c user.email=tester@example.com commit -q --allow-empty -m"
    project.result(f"steps: [{{id: a, type: script, run: 'git init -q; {commit} fix; {commit} feat'}}]")
    assert [line.split() for line in project.result(example("docs/steps/script.md"), word="fix")] == [["1", "Tester"]]
    project.result(f"steps: [{{id: a, type: script, run: 'touch a b; git add a b; {commit} two'}}]")
    assert [(each["commit"][-3:], each["files"]) for each in project.result(example("README.md"))] == [("two", 2)]
    project.workflow("news", example("docs/workflows.md", 2))
    assert [len(project.call("news")["result"]) for _ in range(2)] == [3, 0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_limit_is_in_the_manual():
    page = (REPOSITORY / "docs/config.md").read_text()
    assert [each.name for each in fields(Limits) if f"`{each.name}`" not in page] == []


def test_the_listed_error_codes_are_those_that_the_code_raises():
    source = "".join(path.read_text() for path in SOURCES)
    raised = set(
        re.findall(
            r'(?:Error|Issue|Problem|report|failure|_unmet|_refusal|NotMocked)\(\s*"([a-z]+(?:_[a-z]+)*)",', source
        )
    )
    rows = re.findall(r"^\| (`.*?) \|", (REPOSITORY / "docs/errors.md").read_text(), re.M)
    listed = {code for row in rows for code in re.findall(r"`(\w+)`", row)}
    assert raised - listed == set()
    assert {code for code in listed if f'"{code}"' not in source} == {"unknown_argument"}  # put together from two words


def test_the_tutorial_works_step_by_step(project):
    commit = "git add a b; git -c user.name=Tester -c user.email=tester@example.com commit -qm one"
    project.result(f"steps: [{{id: a, type: script, run: 'git init -q; touch a b; {commit}; echo > b; {commit}'}}]")
    first, second, more_steps, cases = re.findall(
        r"^```yaml\n(.*?)^```", (REPOSITORY / "docs/tutorial.md").read_text(), re.S | re.M
    )
    assert project.result(first, commits=1) == "b"
    assert project.result(second) == [{"file": "b", "commits": 2}, {"file": "a", "commits": 1}]
    assert "`lines`" in project.issues(second.replace(".lines", ".line"))[0]["message"]
    project.workflow("touched", second.replace("result:", more_steps + "result:"))
    project.write("workflows/touched.test.yaml", cases)
    assert project.cli("test").returncode == 0
    consent(project, project.call("touched"))
    assert project.read("touched.csv").split() == ["file,commits", "b,2", "a,1"]


def test_each_recipe_gives_what_it_says(project):
    both, each, fallback, large, batches, ready, early = workflows_in(REPOSITORY / "docs/recipes.md")
    assert project.result(both) == {"files": 1, "folders": 2}
    project.write("good.json", "1")
    project.write("bad.json", "{")
    assert project.result(each) == ["bad.json"]
    assert project.result(fallback) == {"retries": 3}
    assert project.result(large) == 200_000
    assert project.result(batches, numbers=[1] * 250) == [100, 100, 50]
    with Web() as web:
        web.on("/", Reply(status=503), Reply({"status": "starting"}), Reply({"status": "up"}))
        assert project.result(ready, url=f"{web.url}/") == {"status": "up"}
    assert project.result(early) == "no drafts"
