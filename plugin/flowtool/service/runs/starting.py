"""Turns a request into stored runs."""

import asyncio
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from msgspec import structs

from flowtool.engine.interpreter import INPUTS
from flowtool.engine.scope import Failure
from flowtool.errors import FlowError
from flowtool.language.model import Loop, Workflow, walk
from flowtool.language.text.issues import choices
from flowtool.runtime import tracing
from flowtool.runtime.environment import Environment
from flowtool.runtime.execution.memo import reusable
from flowtool.runtime.local.host import LocalHost
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.records import Blob, Entry, Mandate, Output, Record, Restart, RunOptions
from flowtool.runtime.storage.runs import RunRow
from flowtool.service.authoring.estimates import estimate
from flowtool.service.authoring.plan import plan
from flowtool.service.authoring.tool_checking import latest_warnings
from flowtool.values import Json, decode, encode, readable

_ID_LETTERS = "23456789abcdefghijkmnpqrstuvwxyz"


@dataclass(frozen=True)
class Options:
    mandate: Mandate | None = None
    """Its `details` are plain text here. Each run stores a copy, with its inputs added."""
    idempotency_key: str | None = None
    reuse: str | None = None
    stop_after: str | None = None
    for_goal: RunOptions | None = None
    on_store: Callable[[str], None] | None = None
    """Called with each new run's id, inside the transaction that stores it. If it raises, no run is stored."""


async def start_runs(
    runner: Runner, workflow: Workflow, batch: Sequence[Mapping[str, Json]], options: Options
) -> list[str]:
    if options.stop_after is not None:
        _check_stop_after(workflow, options.stop_after)
    options = _with_cost_consent(runner.environment, workflow, len(batch), options)
    if options.reuse is not None:
        await runner.fetch(options.reuse)
    is_errand = options.mandate and options.mandate.errand
    drafts = []
    for index, inputs in enumerate([{}] if is_errand else _bound(workflow, batch)):
        key = options.idempotency_key
        if key is not None and index:
            key = f"{key}\0{index}"
        drafts.append(await _draft(runner, workflow, inputs, key, len(batch), options))
    await runner.prepare(drafts, options.reuse)
    run_ids, new = [], []
    store = runner.store
    with store.transaction():
        for host, entries in drafts:
            run = host.run
            if earlier := run.idempotency_key is not None and store.runs.with_key(run.idempotency_key):
                if (earlier.request, earlier.stop_after) != (run.request, run.stop_after):
                    problem = f"that idempotency key started run {earlier.id}, with another workflow or other inputs"
                    raise FlowError("key_reused", problem)
                run_ids.append(earlier.id)
                continue
            store.runs.add(run, workflow.definition)
            host.journal_bytes, host.number = store.runs.append(run.id, 1, entries), 1
            if options.on_store:
                options.on_store(run.id)
            run_ids.append(run.id)
            new.append(host)
    await runner.launch(new)
    return run_ids


def _with_cost_consent(environment: Environment, workflow: Workflow, runs: int, options: Options) -> Options:
    """An unknown cost may be any, so it counts as above the limit."""
    most, mandate = environment.config.confirm_above, options.mandate
    if most is None or (mandate and mandate.errand) or not (guess := estimate(workflow, environment)):
        return options
    costs, wave = [guess.usage.cost], guess.wave.cost
    budget = (options.for_goal.budget or {}).get("cost") if options.for_goal else None
    if budget is not None and wave is not None:  # requests that begin together all get past a budget
        costs.append(max(budget, wave))
    bounds = [cost * runs for cost in costs if cost is not None]
    if bounds and min(bounds) <= most:
        return options
    price = f"about ${min(bounds):.2f}" if bounds else "an unknown amount"
    notice = (
        f"It may cost {price}{f' for all {runs} runs' if runs > 1 else ''}, and policy.confirm_above is ${most:.2f}."
    )
    mandate = mandate or Mandate([], f"Run {workflow.name}?", Blob("\n".join(plan(workflow))), is_trusted=True)
    return replace(options, mandate=structs.replace(mandate, request=f"{mandate.request} {notice}", always_asks=True))


def _bound(workflow: Workflow, batch: Sequence[Mapping[str, Json]]) -> list[dict[str, Json]]:
    bound = []
    for index, arguments in enumerate(batch):
        try:
            bound.append(workflow.inputs.bind(arguments))
        except FlowError as error:
            raise (FlowError(error.code, f"batch[{index}]: {error.message}") if batch[1:] else error) from None
    return bound


async def _draft(
    runner: Runner,
    workflow: Workflow,
    inputs: dict[str, Json],
    key: str | None,
    batch_size: int,
    options: Options,
) -> tuple[LocalHost, list[Entry]]:
    """A run, ready to be stored, and the start of its journal."""
    run_id = "".join(_ID_LETTERS[byte % 32] for byte in secrets.token_bytes(8))
    asked = encode([workflow.name or workflow.source.text, batch_size, inputs], order="sorted")
    request = sha256(asked).hexdigest()[:32]
    old = None if options.reuse is None else _reusable_run(runner, options.reuse, workflow, options.mandate)
    mandate = encode(_stored_mandate(runner, run_id, options.mandate, inputs, old)) if options.mandate else None
    terms = _stored_options(workflow, options.for_goal)
    name = workflow.name or "(draft)"
    run = RunRow(
        run_id, name, workflow.digest, options.stop_after, key, request, time.time(), mandate, tracing.parent(), terms
    )
    host = runner.new_host(run, workflow)
    restart = [await _reuse(runner, host, old)] if old else []
    entries: list[Entry] = [Record(INPUTS, run.started, "succeeded", output=Output(host.artifacts.put(encode(inputs))))]
    entries += restart
    for entry in entries:
        host.apply(entry)
    return host, entries


def _stored_options(workflow: Workflow, for_goal: RunOptions | None) -> bytes | None:
    """A draft's warnings were shown when it was composed."""
    doubts = latest_warnings(workflow) if workflow.name else []
    if not doubts and for_goal is None:
        return None
    warnings = [Failure("", each.code, each.message, each.file, each.line) for each in doubts]
    return encode(structs.replace(for_goal or RunOptions(), warnings=warnings))


def _stored_mandate(runner: Runner, run_id: str, mandate: Mandate, inputs: Json, old: RunRow | None) -> Mandate:
    powers, details = mandate.powers, mandate.details.text
    if inputs:
        details = f"{details}\n\nInputs: {readable(inputs)}"
    if old and old.mandate:  # it gets that run's outputs and files, so it needs what that run needed
        powers = list(dict.fromkeys([*powers, *decode(old.mandate, type=Mandate).powers]))
        details = f"It takes over the outputs and scratch files of run {old.id}.\n\n{details}"
    blob = runner.store.artifacts(run_id, runner.environment.secrets).put(encode(details))
    if blob.masked and powers:  # the person would be shown `***` in place of part of what runs
        problem = "its text or inputs hold the value of a secret. Write `${{ secrets.NAME }}` instead"
        raise FlowError("misplaced_secret", problem)
    return structs.replace(mandate, powers=powers, details=blob)


def _reusable_run(runner: Runner, old_id: str, workflow: Workflow, mandate: Mandate | None) -> RunRow:
    old = runner.store.runs.get(old_id)
    if old.ended is None:
        raise FlowError("cannot_reuse", f"run {old_id} is still {old.status}: let it end, or cancel it, first")
    is_composed = mandate is not None and not mandate.is_trusted
    if old.is_composed != is_composed or workflow.name not in ("", old.workflow):
        problem = f"run {old_id} is of {old.workflow}. A saved workflow reuses its own runs, and a draft a draft's"
        raise FlowError("cannot_reuse", problem)
    return old


async def _reuse(runner: Runner, host: LocalHost, old: RunRow) -> Restart:
    replay = await runner.replay(old)
    await asyncio.to_thread(host.artifacts.inherit, replay.artifacts)
    same_request = (old.definition, old.request) == (host.run.definition, host.run.request)
    # Outputs that name a file in the old run's folder now name its copy. Ids are all of one length.
    records = encode(reusable(replay.history, same_request=same_request))
    records = records.replace(f"/runs/{old.id}/".encode(), f"/runs/{host.run.id}/".encode())
    return Restart(time.time(), True, decode(records, type=list[Record]))


def _check_stop_after(workflow: Workflow, step_id: str) -> None:
    steps = list(walk(workflow.body.steps))
    repeats = (node for node in steps if node.for_each or isinstance(node.body, Loop))
    repeated = {inner.id for node in repeats for inner in (*node.inner_nodes(), *walk(node.handler))}
    once = [node.id for node in steps if node.id not in repeated]
    if step_id not in once:
        problem = f"`stop_after` must name a step that runs once, not `{step_id}`. {choices(step_id, once)}"
        raise FlowError("unknown_step", problem)
