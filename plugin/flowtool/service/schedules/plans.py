"""Turns what a caller gives, and the file's own `schedule`, into a checked plan."""

from flowtool.errors import FlowError
from flowtool.language.model import Workflow
from flowtool.runtime.storage.schedules import Plan
from flowtool.service.schedules import cadence, goals
from flowtool.service.service import Service
from flowtool.values import Json, encode, is_shallow

_MOST_BYTES = 100_000


def checked_plan(service: Service, workflow: Workflow, given: dict[str, Json], now: float) -> Plan:
    """`given` holds any of `cron`, `timezone`, `inputs` and `goal`."""
    if not is_shallow(given) or len(encode(given)) > _MOST_BYTES:
        problem = f"a schedule's inputs and goal take at most {_MOST_BYTES:,} bytes and 64 levels: pass a file's path"
        raise FlowError("too_large", problem)
    own = workflow.schedule or {}
    cron, zone = given.get("cron", own.get("cron")), given.get("timezone", own.get("timezone"))
    if cron is None:
        problem = f"give `cron`, such as `0 9 * * MON-FRI`: `{workflow.name}` has no `schedule` of its own"
        raise FlowError("bad_arguments", problem)
    lines = [cron] if isinstance(cron, str) else cron
    try:
        lines = cadence.checked_lines(lines, now)
        zone = cadence.machine_zone(service.environment.environ) if zone is None else cadence.checked_zone(zone)
    except FlowError as error:
        if error.code.removeprefix("bad_") in given:
            raise
        raise FlowError(error.code, f"in the `schedule` of {workflow.source.file}, {error.message}") from None
    # Kept as given, so that a default follows the file.
    inputs = (own.get("inputs") or {}) | given.get("inputs", {})
    workflow.inputs.bind(inputs)
    goal = goals.checked_goal(service, workflow, given["goal"]) if "goal" in given else None
    return Plan(workflow.name, lines, zone, inputs, goal)
