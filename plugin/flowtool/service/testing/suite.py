"""Runs test files, case by case."""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from flowtool.language.text.issues import Invalid, Issue
from flowtool.service.replies import Reply
from flowtool.service.service import Service
from flowtool.service.testing.cases import Case
from flowtool.service.testing.ending import ending_of
from flowtool.service.testing.files import find_tests, load_cases
from flowtool.service.testing.host import Rehearsal
from flowtool.service.testing.stage import NotMocked, Stage
from flowtool.service.testing.verdict import failures


async def run_tests(service: Service, names: Sequence[str]) -> AsyncIterator[Reply | Issue]:
    """Each case's report as it ends, and the issues of the files. A bad file stops no other."""
    service.environment.refresh()
    for path in find_tests(service, names):
        cases, issues = list[Case](), list[Issue]()
        try:
            cases = load_cases(service, path)
        except Invalid as invalid:
            issues += invalid.issues
        for case in cases:
            try:
                yield await _run_case(service, case)
            except Invalid as bad_answer:  # its schema is known only once the question is asked
                issues += bad_answer.issues
        for issue in issues:
            if not issue.warning:
                yield issue


async def _run_case(service: Service, case: Case) -> Reply:
    with TemporaryDirectory(prefix="flowtool-test-", ignore_cleanup_errors=True) as folder:
        stage = Stage(case, service.environment, Path(folder).resolve())
        outcome = stage.artifacts.masker.value(await _outcome(case, Rehearsal(stage)))
    report = {"workflow": case.workflow.name, "name": case.name, "file": case.reading.file, "line": case.line()}
    return report | {"status": "failed" if outcome else "passed", **outcome}


async def _outcome(case: Case, rehearsal: Rehearsal) -> Reply:
    """Empty if the case passes."""
    try:
        await rehearsal.play()
    except NotMocked as mistake:
        return {"failures": [{"code": mistake.code, "line": case.line("mocks"), "message": mistake.message}]}
    ending = await ending_of(rehearsal)
    found = failures(case, ending)
    causes = {name: ending[name] for name in ("error", "waiting", "warnings") if ending[name]}
    return {"failures": found, **causes} if found else {}
