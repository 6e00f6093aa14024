"""How runs ended, for what looks back at them: schedules and notices."""

from flowtool.errors import FlowError
from flowtool.runtime.storage.runs import RunRow
from flowtool.service.replies import Reply
from flowtool.service.service import Service
from flowtool.values import clip, decode

MESSAGE_LENGTH = 2000


def find_run(service: Service, run_id: str) -> RunRow | None:
    """None once retention has removed it."""
    try:
        return service.runs.store.runs.get(run_id)
    except FlowError as error:
        if error.code != "unknown_run":
            raise
        return None


def ending_of(run: RunRow | None) -> Reply:
    ending: Reply = decode(run.ending) if run and run.ending else {}
    return ending


def problem_in(reply: Reply) -> str:
    """A reply's error, or its first issue, in one sentence."""
    problem = reply["error"] if "error" in reply else reply["issues"][0]
    place = f"{problem['file']}:{problem['line']}: " if "file" in problem and "line" in problem else ""
    place = f"step {problem['step']}: " if "step" in problem else place
    return f"{place}{clip(problem['message'], MESSAGE_LENGTH)} [{problem['code']}]"
