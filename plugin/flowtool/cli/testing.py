"""The `test` command."""

from argparse import Namespace
from collections.abc import Iterator
from textwrap import indent

from flowtool.cli.files import with_source
from flowtool.cli.printing import BAD_CALL, DONE, FAILED, counted, problem_line, show, show_json
from flowtool.language.text.issues import Issue
from flowtool.service.replies import Reply, issues_reply
from flowtool.service.service import Service
from flowtool.service.testing.suite import run_tests


async def test(service: Service, arguments: Namespace) -> int:
    cases, issues = list[Reply](), list[Issue]()
    async for news in run_tests(service, arguments.names):
        if isinstance(news, Issue):
            issues.append(news)
        else:
            cases.append(news)
        if not arguments.json:
            show(with_source(service, news) if isinstance(news, Issue) else _case_text(news))
    failed = sum(case["status"] == "failed" for case in cases)
    if arguments.json:
        masked = service.environment.secrets.masker().value(issues_reply(issues))
        show_json({"passed": len(cases) - failed, "failed": failed, "cases": cases, **masked})
    else:
        show(_summary(len(cases) - failed, failed, len(issues)))
    return BAD_CALL if issues else FAILED if failed else DONE


def _case_text(case: Reply) -> str:
    heading = f"{'ok  ' if case['status'] == 'passed' else 'FAIL'}  {case['workflow']}: {case['name']}"
    return "\n".join([heading, *(indent(each, " " * 6) for each in _reasons(case))])


def _reasons(case: Reply) -> Iterator[str]:
    for failure in case.get("failures", ()):
        yield f"{case['file']}:{failure['line']}: " + failure["message"].replace("\n", "\n  ")
    if "error" in case:
        yield problem_line(case["error"])
    for warning in case.get("warnings", ()):
        yield problem_line(warning, "warning")
    for wait in case.get("waiting", ()):
        yield f"`{wait['id']}` has no answer: {wait['message']}"


def _summary(passed: int, failed: int, issues: int) -> str:
    parts = [(passed, f"{passed} passed"), (failed, f"{failed} failed"), (issues, counted(issues, "issue"))]
    told = ", ".join(words for count, words in parts if count)
    return told or "No tests. A workflow's cases go in NAME.test.yaml, beside it."
