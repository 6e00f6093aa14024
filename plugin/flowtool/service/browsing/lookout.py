"""Word of what any process has done to the project's runs and files since the last look."""

import time

from flowtool.runtime.outputs.artifacts import LIVE
from flowtool.runtime.places import stamp
from flowtool.runtime.storage.overview import Overview
from flowtool.runtime.storage.runs import RunRow
from flowtool.service.browsing.inbox import Inbox
from flowtool.service.replies import Reply
from flowtool.service.runs.endings import ending_of
from flowtool.service.service import Service
from flowtool.values import clip

_NOTICES_AT_A_TIME = 5
_NOTICE_LENGTH = 200
_RUNS_FOLLOWED = 10
_COMMIT_SECONDS = 5
"""A run's end is timed before it is committed, so each look reaches back a little."""


class Lookout:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._store = service.runs.store
        self._overview = Overview(self._store.database)
        self._inbox = Inbox(service)
        self._waits = set(self._overview.open_waits(time.time()))
        self._since = time.time() - _COMMIT_SECONDS
        self._failures = set(self._overview.failures_since(self._since))
        self._seen: object = None

    async def fetch(self) -> None:
        """Runs on Temporal make progress that only those who ask hear of."""
        runner = self._service.runs.runner
        for run in self._store.runs.newest(None, "running", 0, _RUNS_FOLLOWED) if runner.engine else ():
            await runner.fetch_shown(run.id)

    def look(self) -> Reply | None:
        """None if nothing has changed. Else the notices of new waits and failures, which may be none."""
        # Live output goes to files in a run's folder, and a wait can time out, with no commit.
        live = [stamp(self._store.run_folders / run_id / LIVE) for run_id in self._overview.owned_runs()]
        files = [stamp(self._service.places.project_config), *map(stamp, self._service.library.files().values())]
        before, self._seen = self._seen, (self._overview.stamp(), live, files, self._inbox.count())
        if before == self._seen:
            return None
        return {"notices": self._service.environment.secrets.masker().value(self._new_waits() + self._new_failures())}

    def _new_waits(self) -> list[Reply]:
        waits = self._overview.open_waits(time.time())
        new, self._waits = [each for each in waits if each not in self._waits], set(waits)
        shown = (self._inbox.get(*each) for each in new[:_NOTICES_AT_A_TIME])
        return [_notice(run, f"{run.workflow} needs an answer", wait.asked.message) for run, wait in shown]

    def _new_failures(self) -> list[Reply]:
        now, failures = time.time(), self._overview.failures_since(self._since)
        new = [each[0] for each in failures if each not in self._failures]
        self._since, self._failures = now - _COMMIT_SECONDS, set(failures)
        runs = map(self._store.runs.get, new[:_NOTICES_AT_A_TIME])
        errors = ((run, ending_of(run).get("error", {})) for run in runs)
        return [
            _notice(run, f"{run.workflow} failed", error["message"])
            for run, error in errors
            if error and error["code"] not in ("rejected", "abandoned")  # whoever said no knows already
        ]


def _notice(run: RunRow, title: str, body: str) -> Reply:
    return {"run": run.id, "title": title, "body": clip(body, _NOTICE_LENGTH)}
