"""The keys that any step has, from the outside in: `needs`, `when`, `for_each`, `on_error`, `retry`."""

from zlib import crc32

from flowtool.engine import bodies, judging
from flowtool.engine.operations import Collect, Expand, Forget, Inspect, TestIdempotent
from flowtool.engine.pacing import Slots
from flowtool.engine.run import Halt, Receipt, Run
from flowtool.engine.scheduler import GENTLE, Latch, Region
from flowtool.engine.scope import CANCELLED, SKIPPED, Failure, Outcome, Position, Ref, Scope
from flowtool.language.model import Action, Block, Node
from flowtool.language.syntax import Retry
from flowtool.language.template import Template

IDEMPOTENT_ITEMS_AT_ONCE = 4
_OWN_TESTS = ("until_not_met", "verify_failed", "schema_mismatch", "too_many_rounds")
_A_PERSON_SAID_NO = ("rejected", "abandoned")


class _Crowd:
    """Steps or items that run side by side, until one fails and the others are stopped."""

    def __init__(self, run: Run, region: Region) -> None:
        self.run = run
        self.region = region
        self.halt: Outcome | None = None

    def note(self, node: Node, outcome: Outcome) -> None:
        if outcome.status == "cancelled" or (outcome.status == "failed" and not node.continues):
            if self.halt is None or (self.halt.error is None and outcome.error):
                self.halt = Outcome(outcome.status, error=outcome.error)
            elif outcome.error:
                self.run.warnings.append(outcome.error)
            self.run.scheduler.cancel(self.region, GENTLE, outcome.error)

    def may_start(self) -> bool:
        if self.region.cancelled:
            self.halt = self.halt or CANCELLED
        return not self.region.cancelled


async def run_block(run: Run, block: Block, scope: Scope, outer: Region) -> Outcome:
    """Each step starts the moment its needs are met. The output is the last step's."""
    ends: dict[str, Latch[None]] = {node.id: Latch() for node in block.nodes}

    async def when_ready(node: Node) -> None:
        for need in node.needs:
            await ends[need]
        if crowd.may_start():
            crowd.note(node, await _run_step(run, node, scope, region))

    with Region(outer) as region:
        crowd = _Crowd(run, region)
        for node in block.nodes:
            run.scheduler.spawn(when_ready(node), ends[node.id])
        for end in ends.values():
            await end
    return crowd.halt or Outcome("succeeded", scope.outcome(block.nodes[-1].id).output)


async def _run_step(run: Run, node: Node, scope: Scope, region: Region) -> Outcome:
    position = Position(node, scope.prefix + node.id, scope)
    receipt = run.open_receipt(node, position.path)
    try:
        if node.budget:
            position = await run.budgeted(node.budget, position, region)
        if node.for_each is None:
            outcome = await _with_handler(run, node, position, region, receipt, node.when)
        else:
            outcome = await _for_each(run, node, node.for_each, position, region, receipt)
    except Halt as halt:  # before there was any item
        no_item = scope.inner(position.path, {node.item_name: None, "index": None}) if node.for_each else scope
        outcome = await _handle(run, node, halt.outcome, Position(node, position.path, no_item), region)
    is_left_by_a_stop = outcome.status == "cancelled" and not region.reason and not isinstance(node.body, Action)
    never_began = outcome.status == "cancelled" and receipt.has_begun is False
    scope.outcomes[node.id] = SKIPPED if is_left_by_a_stop or never_began else outcome
    run.close_receipt(receipt, outcome)
    if outcome.error and node.continues:
        run.warnings.append(outcome.error)
    if run.stop_after and not scope.prefix and outcome.status != "cancelled" and (node.continues or not outcome.error):
        target = scope.frame.workflow.nodes[run.stop_after]
        if target.at[: len(node.at)] == node.at:  # or a block around it, if it was never reached
            run.stopped_after = True
            run.stop(scope.frame, Outcome("succeeded", scope.outcome(target.id).output), region)
    return outcome


async def _for_each(
    run: Run, node: Node, items: Template, position: Position, outer: Region, receipt: Receipt
) -> Outcome:
    if node.when and not await run.holds("when", node.when, position, outer):
        return SKIPPED
    pace = await run.settle("pace", node.pace, position, outer)
    expanded = await run.do("items", Expand(position, items, node.filter, node.item_name), outer)
    indexes = expanded.control if node.filter else range(expanded.control)
    receipt.items = len(indexes)
    at_once = pace.concurrency
    if at_once is None:
        idempotent = (await run.do("idempotent", TestIdempotent(position, node), outer)).control
        at_once = IDEMPOTENT_ITEMS_AT_ONCE if idempotent else 1
    slots = Slots(run.scheduler, at_once)

    async def one(index: int) -> Outcome:
        path = f"{position.path}[{index}]"
        scope = position.scope.inner(path, {node.item_name: Ref(expanded.key, index), "index": index})
        own = run.open_receipt(node, path, is_item=True)
        with Region(region, holding=slots) as held:
            outcome = await _with_handler(run, node, Position(node, path, scope), held, own, None)
        run.close_receipt(own, outcome)
        receipt.items_ended += 1
        crowd.note(node, outcome)
        slots.give_back()
        return outcome

    with Region(outer) as region:
        crowd = _Crowd(run, region)
        ends: list[Latch[Outcome]] = []
        next_start = run.scheduler.now
        for index in indexes:
            await slots.take()
            if pace.rate:
                try:
                    await run.sleep("rate", next_start, position, region)
                except Halt as halt:
                    crowd.note(node, halt.outcome)
                next_start = run.scheduler.now + pace.rate
            if not crowd.may_start():
                slots.give_back()
                break
            ends.append(run.scheduler.spawn(one(index)))
        outcomes = [await end for end in ends]
    if crowd.halt:
        return crowd.halt
    failures = [(index, each.error) for index, each in zip(indexes, outcomes, strict=True) if each.error]
    if failures:
        first = failures[0][1]
        summary = f"{len(failures)} of {len(outcomes)} items failed. The first, {first.step}: {first.message}"
        run.warnings.append(position.failure(first.code, summary, first.line))
    outputs = [None if each.error else each.output for each in outcomes]
    return Outcome("succeeded", (await run.do("list", Collect(position, outputs, failures), outer)).key)


async def _with_handler(
    run: Run, node: Node, position: Position, outer: Region, receipt: Receipt, when: Template | None
) -> Outcome:
    try:
        outcome = await _with_retries(run, node, position, outer, receipt, when)
    except Halt as halt:
        outcome = halt.outcome
    if outcome.error is None:
        return outcome
    outcome = await _handle(run, node, outcome, position, outer)
    return await _recovered(run, node, outcome, position, outer) if outcome.status == "succeeded" else outcome


async def _recovered(run: Run, node: Node, handled: Outcome, position: Position, region: Region) -> Outcome:
    """Later steps count on its `parse` and `output_schema`, whoever made the output."""
    if "parse" not in node.written and not node.output_schema:
        return handled
    try:
        parse = (await run.settle("settings", node.settings, position, region)).parse
        inspect = Inspect(position, handled.output, parse, node.output_schema, recovers=True)
        return Outcome("succeeded", (await run.do("inspect", inspect, region)).key)
    except Halt as halt:
        return halt.outcome


async def _handle(run: Run, node: Node, outcome: Outcome, position: Position, outer: Region) -> Outcome:
    if outcome.error is None or node.handler is None:
        return outcome
    position.scope.outcomes[node.id] = outcome
    with Region(outer, shield=GENTLE) as region:
        handled = await run_block(run, node.handler, position.scope.with_error(outcome.error, 0.0), region)
    stopped = region in run.calls[position.scope.frame].stopped_in  # a `stop` in the handler has the last word
    if stopped or (handled.status == "succeeded" and node.recovers):
        run.warnings.append(outcome.error)
        return CANCELLED if stopped else handled
    if handled.error:
        run.warnings.append(handled.error)
    return outcome


async def _with_retries(
    run: Run, node: Node, position: Position, region: Region, receipt: Receipt, when: Template | None
) -> Outcome:
    # A step that executes tests `when` in the same operation, unless its settings or budget come first.
    if when and not (isinstance(node.body, Action) and node.settings.fixed and not node.body.calls_model):
        if not await run.holds("when", when, position, region):
            return SKIPPED
        when = None
    settings = node.settings.fixed or await run.settle("settings", node.settings, position, region)
    retry = settings.retry
    attempts = 1 if retry is None else retry.attempts or (10 if node.retry_until else 3)
    while True:
        receipt.attempts += 1
        if node.verify:
            outcome, retry_after = await judging.verified(run, receipt, node.verify, settings, when, position, region)
        else:
            outcome, retry_after = await bodies.attempt(run, receipt, settings, when, position, region)
        if outcome.error is None or region.cancelled:
            return outcome
        is_block = not isinstance(node.body, Action)
        if is_block and outcome.error.step == position.path and outcome.error.code in _OWN_TESTS:
            await run.do("forget", Forget(position, is_final=True), region)
        if retry is None or receipt.attempts >= attempts:
            return outcome
        position.scope.outcomes[node.id] = outcome
        if not await _worth_retrying(run, node, outcome.error, position, region):
            return outcome
        delay = _backoff(retry, receipt.attempts, run.id + position.path) if retry_after is None else retry_after
        await run.sleep("delay", run.scheduler.now + delay, position, region)
        if receipt.unjudged:
            continue
        if is_block:
            await run.do("forget", Forget(position, is_final=False), region)
        _discard_attempt(node, position)


def _discard_attempt(node: Node, position: Position) -> None:
    """Its steps' outcomes, and what they and their children meant to remember."""
    scope, paths = position.scope, [position.path]
    for inner in node.inner_nodes():
        scope.outcomes.pop(inner.id, None)
        paths.append(scope.prefix + inner.id)
    inside = tuple(path + follower for path in paths for follower in "#/[")
    scope.frame.remembered = [each for each in scope.frame.remembered if not f"{each[1]}#".startswith(inside)]


async def _worth_retrying(run: Run, node: Node, error: Failure, position: Position, region: Region) -> bool:
    if error.code in _A_PERSON_SAID_NO:
        return False
    if error.code == "until_not_met" and error.step == position.path:
        return True
    if node.retry_when:
        scope = position.scope.with_error(error, position.scope.undoes_since)
        return await run.holds("retry", node.retry_when, Position(node, position.path, scope), region)
    return not error.may_have_acted


def _backoff(retry: Retry, attempt: int, seed: str) -> float:
    jitter = 1 + crc32(f"{seed}#{attempt}".encode()) / 2**34  # up to a quarter, and the same on a replay
    longest = max(60, retry.delay) if retry.max_delay is None else retry.max_delay
    return min(retry.delay * 2.0 ** min(attempt - 1, 60) * jitter, longest)
