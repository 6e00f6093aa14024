"""Puts new runs in the object store, which also decides who has an idempotency key."""

import asyncio
from collections.abc import Sequence

from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.records import Entry
from flowtool.runtime.temporal import retention
from flowtool.runtime.temporal.bucket import off_loop
from flowtool.runtime.temporal.formats import Commit, Header, in_run, key_name
from flowtool.runtime.temporal.mirror import Mirror
from flowtool.values import encode


async def publish(store: Mirror, drafts: Sequence[tuple[Replay, list[Entry]]], reused: str | None) -> None:
    """Where another run has a draft's key, that run is copied to this machine in its place."""
    if (first := drafts[0][0].run).idempotency_key is not None:
        await _publish(store, *drafts[0], reused)
        earlier = store.runs.with_key(first.idempotency_key)
        if earlier and (earlier.request, earlier.stop_after) != (first.request, first.stop_after):
            return  # the call is about to be refused, so the rest of its batch must take no keys
        drafts = drafts[1:]
    await asyncio.gather(*(_publish(store, *each, reused) for each in drafts))


async def _publish(store: Mirror, draft: Replay, entries: list[Entry], reused: str | None) -> None:
    bucket, run = store.bucket, draft.run
    if run.idempotency_key is None:
        await off_loop(_write, store, draft, entries, reused)
        return
    name = key_name(run.idempotency_key)
    if (holder := await off_loop(bucket.read, name, str)) is None:
        await off_loop(_write, store, draft, entries, reused)
        holder = bucket.decode(name, await off_loop(bucket.create, name, encode(run.id)), str)
    store.give_key(run.idempotency_key, holder)
    if holder != run.id:
        await store.pull(holder)
        if store.find(holder) is None:
            raise bucket.damage(name, "it names no run that is there")


def _write(store: Mirror, draft: Replay, entries: list[Entry], reused: str | None) -> None:
    bucket, run, environment = store.bucket, draft.run, draft.environment
    retention.enter(bucket, run.id)
    header = Header(run, draft.workflow.definition, str(environment.places.project))
    bucket.put(in_run(run.id, "header"), encode(header))
    files = store.artifacts(run.id, environment.secrets).share_all(reused)
    bucket.put(in_run(run.id, "journal", 1), encode(Commit(entries, files=files)))
