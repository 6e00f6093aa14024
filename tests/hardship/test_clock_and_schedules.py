import time
from datetime import datetime

from flowtool.service import schedules
from flowtool.service.service import Service
from support.project import eventually


def test_a_schedule_follows_a_clock_that_is_corrected_and_repeats_no_tick_after_a_small_step_back(project, monkeypatch):
    def set_clock(moment):
        monkeypatch.setattr(time, "time", datetime.fromisoformat(f"{moment}Z").timestamp)

    def shown(name):
        return project.call("workflow_schedule", action="get", id=name)

    def has_fired(name, times):
        return [each["status"] for each in shown(name)["history"]] == ["succeeded"] * times

    async def set_schedules():
        service = Service(project.dir, project.env)
        for name, cron in {"hourly": "0 * * * *", "yearly": "0 0 1 1 *"}.items():
            await schedules.act(service, "set", by_person=True, workflow="job", id=name, cron=cron, timezone="UTC")
        await service.close()

    monkeypatch.setattr(schedules.serving, "_LOOK_SECONDS", 0.02)
    project.workflow("job", "steps: [{id: a, type: value, value: 1}]")
    set_clock("2027-06-01T08:30")
    project.portal.call(set_schedules)
    set_clock("2037-06-01T08:30")
    eventually(lambda: has_fired("hourly", 1) and has_fired("yearly", 1))
    set_clock("2027-06-01T08:40")
    eventually(lambda: shown("yearly")["next_runs"][0].startswith("2028-01-01"))
    set_clock("2027-06-01T09:00:01")
    eventually(lambda: has_fired("hourly", 2))
    set_clock("2027-06-01T08:50")
    project.restart()
    assert shown("hourly")["next_runs"][0].startswith("2027-06-01T10:00")
    set_clock("2027-06-01T10:00:01")
    eventually(lambda: has_fired("hourly", 3))
    assert shown("hourly")["history"][0]["at"].startswith("2027-06-01T10:00")
