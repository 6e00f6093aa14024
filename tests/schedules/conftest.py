import time
from datetime import datetime
from pathlib import Path

import pytest

from flowtool.service import schedules
from flowtool.service.service import Service
from support.project import eventually


class Clock:
    """The wall clock of this process and of the project's. It stands still until it is moved."""

    def __init__(self, project, monkeypatch):
        self._file = project.home / "clock"
        self.set("2027-06-01T08:00:30+00:00")
        project.env |= {"PYTHONPATH": str(Path(__file__).with_name("clock")), "TEST_CLOCK_FILE": str(self._file)}
        monkeypatch.setattr(time, "time", lambda: self.now)

    def set(self, moment):
        self.now = datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment
        (draft := self._file.with_suffix(".new")).write_text(repr(self.now))
        draft.replace(self._file)

    def advance(self, seconds):
        self.set(self.now + seconds)


@pytest.fixture
def clock(project, monkeypatch):
    return Clock(project, monkeypatch)


@pytest.fixture
def person(project):
    """Acts on schedules as the console does, through a service that fires none itself."""
    service = Service(project.dir, project.env)

    async def act(action, arguments):
        if action == "runs":
            return (await service.runs.newest(arguments["workflow"], None))["runs"]
        return await schedules.act(service, action, by_person=True, **arguments)

    yield lambda action, **arguments: project.portal.call(act, action, arguments)
    project.portal.call(service.close)


@pytest.fixture
def tick(project, clock, monkeypatch):
    """Moves to a schedule's next time, and gives the schedule once that tick's outcome is recorded."""
    monkeypatch.setattr(schedules.serving, "_LOOK_SECONDS", 0.02)
    monkeypatch.setattr(schedules.serving, "_PAUSE_AFTER_TROUBLE", 0.05)
    monkeypatch.setattr("flowtool.service.service._FIRST_LOOK_SECONDS", 0.01)

    def tick(name, until=None):
        before = project.call("workflow_schedule", action="get", id=name)
        clock.set(due := before["next_runs"][0])

        def settled():
            now = project.call("workflow_schedule", action="get", id=name)
            last = next(iter(now["history"]), {})
            if until or last.get("at") != due:
                return until and until(now) and now
            if "goal" in now:
                return ("verdict" in last or "run" not in last) and now
            return {"succeeded": "failures" not in now, "failed": "reason" in last}.get(last["status"]) and now

        return eventually(settled)

    return tick
