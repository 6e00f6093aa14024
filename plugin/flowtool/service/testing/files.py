"""Which test files a request means, and the cases in each."""

from collections.abc import Sequence
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.language.text.issues import Invalid, Issue, choices
from flowtool.language.text.source import Reading, read_text, tool_name
from flowtool.service.library import SUFFIXES
from flowtool.service.service import Service
from flowtool.service.testing.cases import Case
from flowtool.service.testing.reader import read_cases


def find_tests(service: Service, names: Sequence[str]) -> list[Path]:
    """Each name is a workflow's, or a test file, a workflow file or a folder. With none, all tests."""
    found = [path for name in names for path in _named(service, name)]
    if not names:
        found = [path for folder in service.environment.config.workflow_dirs for path in _tests_in(folder)]
    return list(dict.fromkeys(found))


def load_cases(service: Service, path: Path) -> list[Case]:
    """Raises `Invalid` for a mistake in the test file or its workflow."""
    shown, limits = service.places.show(path), service.environment.config.limits
    name = path.stem.removesuffix(".test")
    if not (workflow := next(iter(_beside(path, name)), None)):
        problem = f"there is no workflow {name}.yaml beside this test file"
        raise Invalid([Issue("unknown_workflow", problem, file=shown)])
    return read_cases(
        Reading(read_text(path, shown, limits.file_bytes), shown, limits), service.library.check(workflow)
    )


def _named(service: Service, name: str) -> list[Path]:
    workflows = service.library.files()
    path = Path(name).absolute() if Path(name).exists() else service.places.project / name
    if not path.is_file() and tool_name(name) in workflows:
        path = Path(workflows[tool_name(name)])
    if not path.exists():
        raise FlowError("unknown_workflow", f"there is no workflow or file `{name}`. {choices(name, workflows)}")
    if path.is_dir():
        tests, lacking = _tests_in(path), "holds no NAME.test.yaml"
    else:
        tests = [path] if is_test(path) else _beside(path, f"{path.stem}.test")
        lacking = f"has no {path.stem}.test.yaml beside it"
    if not tests:
        raise FlowError("no_tests", f"{service.places.show(path)} {lacking}")
    return tests


def _tests_in(folder: Path) -> list[Path]:
    return sorted(filter(is_test, folder.glob("[!.]*")))


def is_test(path: Path) -> bool:
    return path.stem.endswith(".test") and path.suffix.lower() in SUFFIXES


def _beside(path: Path, stem: str) -> list[Path]:
    return [each for suffix in SUFFIXES if (each := path.with_name(stem + suffix)).is_file()]
