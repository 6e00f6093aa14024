"""Timestamps and durations. JSON holds them as text, so a function that takes one also takes its text."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

from flowtool.language.cel.budget import Meter
from flowtool.language.cel.errors import Failure
from flowtool.language.cel.functions.conversions import unreadable
from flowtool.language.cel.functions.table import Number, function
from flowtool.language.cel.kinds import EPOCH, SECOND, Duration, Timestamp
from flowtool.language.cel.operators import duration_of, timestamp_at

_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": SECOND}
_UNITS |= {"m": 60 * SECOND, "h": 3600 * SECOND, "d": 86400 * SECOND}
_AMOUNT = rf"([0-9]{{1,20}}(?:\.[0-9]{{0,20}})?|\.[0-9]{{1,20}})({'|'.join(_UNITS)})"
_TIMESTAMP = r"(?ai)(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:\.(\d+))? ?(Z|[+-]\d\d:?\d\d)?)?"


@function("now", "The present moment.")
def now(meter: Meter) -> Timestamp:
    return Timestamp(meter.budget.now_ns // 10**6 * 10**6)


@function("timestamp", "A moment from RFC 3339 text, a date or Unix seconds; UTC unless it says.")
def timestamp(value: str | Number | Timestamp) -> Timestamp:
    if isinstance(value, Timestamp):
        return value
    if not isinstance(value, str):
        return timestamp_at(int(Decimal(repr(value)) * SECOND) if abs(value) < 2**63 else 2**127)
    if match := re.fullmatch(_TIMESTAMP, value):
        day, clock, fraction, offset = match.groups()
        try:
            moment = datetime.fromisoformat(f"{day}T{clock or '00:00'}{(offset or 'Z').upper()}")
        except ValueError:
            pass
        else:
            seconds = (moment - EPOCH) // timedelta(seconds=1)
            return timestamp_at(seconds * SECOND + int((fraction or "")[:9].ljust(9, "0")))
    raise unreadable(value, "a timestamp such as '2027-01-02T10:30:00Z'")


@function("duration", "A length of time from text such as '1h30m', in d, h, m, s, ms, us and ns.")
def duration(value: str | Duration) -> Duration:
    if isinstance(value, Duration):
        return value
    if not re.fullmatch(f"[+-]?(?:0|(?:{_AMOUNT}){{1,20}})", value):
        raise unreadable(value, "a duration such as '1h30m'")
    nanos = sum(int(Decimal(amount) * _UNITS[unit]) for amount, unit in re.findall(_AMOUNT, value))
    return duration_of(-nanos if value[0] == "-" else nanos)


def _zone(name: str) -> tzinfo:
    try:
        if match := re.fullmatch(r"(?a)([+-]?)(\d\d):(\d\d)", name):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
            return timezone(-offset if match[1] == "-" else offset)
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError, ImportError, TypeError):
        raise unreadable(name, "a time zone such as 'Europe/Paris' or '+02:00'") from None


def _local(time: Timestamp | str | Number, zone: str) -> datetime:
    try:
        return timestamp(time).moment.astimezone(_zone(zone))
    except OverflowError:
        raise Failure("In that zone, the time is outside the years 1 to 9999") from None


@function("formatTime", "A moment as text, by strftime codes such as '%Y-%m-%d %H:%M'.")
def format_time(time: Timestamp | str | Number, format: str, zone: str = "UTC") -> str:
    if "%" not in format or "\0" in format or len(format) > 1000:
        raise unreadable(format, "a format of strftime codes such as '%Y-%m-%d'")
    return _local(time, zone).strftime(format)


def _part(name: str, read: Callable[[datetime], int], description: str, unit: str = "") -> None:
    def of_moment(time: Timestamp | str, zone: str = "UTC") -> int:
        return read(_local(time, zone))

    def of_either(time: Timestamp | Duration | str, zone: str = "UTC") -> int:
        if isinstance(time, str) and time.endswith("s"):
            time = duration(time)
        if not isinstance(time, Duration):
            return of_moment(time, zone)
        return abs(time.nanos) // _UNITS[unit] * (-1 if time.nanos < 0 else 1)

    function(name, description)(of_either if unit else of_moment)


_part("getFullYear", lambda at: at.year, "The year.")
_part("getMonth", lambda at: at.month - 1, "The month, from 0 for January.")
_part("getDate", lambda at: at.day, "The day of the month, from 1.")
_part("getDayOfMonth", lambda at: at.day - 1, "The day of the month, from 0.")
_part("getDayOfWeek", lambda at: at.isoweekday() % 7, "The day of the week, from 0 for Sunday.")
_part("getDayOfYear", lambda at: at.timetuple().tm_yday - 1, "The day of the year, from 0.")
_part("getHours", lambda at: at.hour, "The hour, or a duration in whole hours.", "h")
_part("getMinutes", lambda at: at.minute, "The minute, or a duration in whole minutes.", "m")
_part("getSeconds", lambda at: at.second, "The second, or a duration in whole seconds.", "s")
_part("getMilliseconds", lambda at: at.microsecond // 1000, "The millisecond, or a duration in them.", "ms")
