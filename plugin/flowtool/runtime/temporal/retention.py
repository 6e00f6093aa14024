"""Removes old runs from the object store. A ledger there names every run, so that any worker can, however new."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field

from flowtool.language.settings.limits import Limits
from flowtool.runtime.temporal.bucket import Bucket, unless_damaged
from flowtool.runtime.temporal.formats import Commit, Header, in_run, key_name, last_page

_LEDGER = "ledger"
_CLOCKS = "clocks"
_STARTING_SECONDS = 3600


@dataclass
class _Account:
    run: str
    at: float
    size: int
    entries: list[str] = field(default_factory=list)


def enter(bucket: Bucket, run_id: str, size: int = 0) -> None:
    """Comes before a run is stored, and before each of its ends."""
    bucket.put(f"{_LEDGER}/{run_id}.{size}", b"")


def sweep(bucket: Bucket, limits: Limits, now: float, going: Collection[str]) -> None:
    """Going back from the newest, those past the age or the room, but none that is still young."""
    young_from, room = now - min(limits.keep_at_least_seconds, limits.keep_seconds), 0
    for account in _newest_first(bucket):
        if account.run in going:
            continue
        room += account.size
        is_outdated = account.at < now - limits.keep_seconds or room > limits.keep_bytes
        if is_outdated and account.at < young_from and _is_over(bucket, account, young_from):
            _remove(bucket, account)


def _newest_first(bucket: Bucket) -> list[_Account]:
    accounts: dict[str, _Account] = {}
    for name, meta in sorted(bucket.under(_LEDGER).items(), key=lambda each: each[1]["last_modified"], reverse=True):
        run_id, _, size = name.partition(".")
        if run_id.isalnum() and size.isdecimal():
            account = accounts.setdefault(run_id, _Account(run_id, meta["last_modified"].timestamp(), 0))
            account.size = max(account.size, int(size))
            account.entries.append(f"{_LEDGER}/{name}")
    return list(accounts.values())


def _is_over(bucket: Bucket, account: _Account, ended_before: float) -> bool:
    """It has ended, or was never begun, as when another worker fired the same tick first."""
    if (last := last_page(bucket, account.run)) <= 1:
        return account.at < _time_at(bucket) - _STARTING_SECONDS
    with unless_damaged():
        page = bucket.read(in_run(account.run, "journal", last), Commit)
        return page is not None and page.ended is not None and page.ended < ended_before
    return account.size > 0  # only an end has a size


def _time_at(bucket: Bucket) -> float:
    """By the store's own clock: a worker whose clock is ahead must not take a run that is starting for an old one."""
    mark = os.urandom(8).hex()
    bucket.put(name := f"{_CLOCKS}/{mark}", b"")
    try:
        return bucket.under(_CLOCKS)[mark]["last_modified"].timestamp()
    finally:
        bucket.delete(name)


def _remove(bucket: Bucket, account: _Account) -> None:
    """In an order that leaves no half of a run in sight, and lets a later sweep finish."""
    header_name = in_run(account.run, "header")
    with unless_damaged():
        header = bucket.read(header_name, Header)
        key = header.run.idempotency_key if header else None
        if key is not None and bucket.read(key_name(key), str) == account.run:
            bucket.delete(key_name(key))
    bucket.delete(header_name)
    bucket.delete_folder(in_run(account.run))
    bucket.delete(*account.entries)
