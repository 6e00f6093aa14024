"""Cron lines and time zones: when a schedule is next due."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from flowtool.errors import FlowError
from flowtool.values import clip

_MOST_LINES, _LONGEST_LINE = 20, 100
_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_HINTS = {
    "second": "0-59",
    "minute": "0-59",
    "hour": "0-23",
    "day-of-month": "1-31 or L, and must be a day that the month has",
    "month": "1-12 or JAN-DEC",
    "day-of-week": "0-7 or SUN-SAT",
}


def checked_lines(lines: Sequence[str], now: float) -> list[str]:
    if not 0 < len(lines) <= _MOST_LINES:
        raise FlowError("bad_cron", f"a schedule takes 1 to {_MOST_LINES} cron lines, not {len(lines)}")
    for line in lines:
        if problem := _problem(line, now):
            raise FlowError("bad_cron", f"the cron line `{clip(line, 80)}` {problem}")
    return list(dict.fromkeys(" ".join(line.split()) for line in lines))


def _problem(line: str, now: float) -> str | None:
    fields = _fields(line)
    if len(line) > _LONGEST_LINE:
        return f"is over {_LONGEST_LINE} characters long"
    if len(fields) not in (5, 6):
        return (
            f"has {len(fields)} field{'s' * (len(fields) != 1)}. Give five (minute, hour, day of month, month, day of"
            f" week) as in `30 9 * * MON-FRI`, six with the seconds first, or one of {', '.join(_SHORT_FORMS)}"
        )
    try:
        comes = next(CronSim(" ".join(fields), datetime.fromtimestamp(now, UTC)), None)
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        return f"has a bad {field}: that field takes {_HINTS.get(field, 'other values')}"
    except (TypeError, AssertionError):  # cronsim, on a step such as `MON#2/2`
        return "has a step where none can stand"
    return None if comes else "names a day that never comes"


def checked_zone(name: str) -> str:
    zones = _zones()
    if found := zones.get(name.strip().lower()):
        return found
    wanted = clip(name, 60).strip().lower().replace(" ", "_")
    near = [key for key in zones if key.endswith(f"/{wanted}")] or get_close_matches(wanted, zones, 1, 0.8)
    hint = f"Did you mean `{zones[near[0]]}`?" if near else "Give an IANA name, such as `Europe/Paris` or `UTC`"
    raise FlowError("bad_timezone", f"there is no time zone `{clip(name, 60)}`. {hint}")


def machine_zone(environ: Mapping[str, str]) -> str:
    setting = environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    name = os.path.realpath(setting).partition("zoneinfo")[2].partition("/")[2] if setting[0] == "/" else setting
    return _zones().get(name.lower(), "UTC")


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime"})}


def next_tick(lines: Sequence[str], zone: str, after: float) -> float:
    ticks = (next((tick for tick in _ticks(line, ZoneInfo(zone), after) if tick > after), None) for line in lines)
    return min((tick for tick in ticks if tick is not None), default=float("inf"))


def local_time(seconds: float, zone: str) -> str:
    return datetime.fromtimestamp(seconds, ZoneInfo(zone)).isoformat(timespec="seconds")


def _ticks(line: str, zone: ZoneInfo, start: float) -> Iterator[float]:
    """The first few may lie before `start`.

    When the clocks change, a line for every hour follows real time, and any other fires once for each time of day.
    cronsim does the latter only for five fields whose minute and hour don't begin with `*`, so it is given those.
    """
    fields = _fields(line)
    begin = datetime.fromtimestamp(start - 60, zone)
    parsed = CronSim(" ".join(fields), begin)
    minutes = ",".join(map(str, parsed.minutes))
    hours = "*" if len(parsed.hours) == 24 else ",".join(map(str, parsed.hours))
    for minute in CronSim(" ".join([minutes, hours, *fields[-3:]]), begin):
        for second in sorted(parsed.seconds):
            yield minute.timestamp() + second


def _fields(line: str) -> list[str]:
    return _SHORT_FORMS.get(line.strip().lower(), line).split()
