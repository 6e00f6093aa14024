"""The `sleep` step."""

import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Annotated, ClassVar

from pydantic import BeforeValidator

from flowtool.step import (
    Context,
    Duration,
    Json,
    Outline,
    Problem,
    Step,
    StepError,
    Surroundings,
    Words,
    as_text,
)

_EARLIEST, _LATEST = datetime(1000, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


def _moment(value: Json) -> datetime:
    try:
        moment = datetime.fromisoformat(as_text(value))
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise ValueError("must be a time with its zone, such as 2030-01-02T09:00:00Z or 2030-01-02 09:00+01:00")
    if not _EARLIEST <= moment <= _LATEST:
        raise ValueError(f"must be between the years {_EARLIEST.year} and {_LATEST.year}")
    return moment


class Sleep(Step):
    """Waits for a time, holding no process. `data` is the time that it waited for."""

    waits: ClassVar[bool] = True
    other_names = ("wait", "delay")
    other_keys: ClassVar[Words] = {"duration": "seconds delay for", "at": "until"}

    duration: Duration | None = None
    """How long."""
    at: Annotated[datetime, BeforeValidator(_moment)] | None = None
    """Until when: an RFC 3339 time."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        return Outline({"type": "string"})

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterator[Problem]:
        if "duration" in written and "at" in written:
            yield Problem("conflicting_keys", "give `duration` or `at`, not both", ("at",))
        elif written.get("duration", written.get("at")) is None:
            yield Problem("missing_key", "`duration` or `at` is required")

    async def run(self, context: Context) -> None:
        if self.at is None and self.duration is None:
            raise StepError("bad_value", "the time to sleep for is null")
        moment = self.at.timestamp() if self.at else time.time() + (self.duration or 0)
        context.output.set_data(
            datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        )
        await context.sleep_until(moment)
