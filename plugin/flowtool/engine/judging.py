"""Judges: the plain-words cases of a branch, and `verify` with its rework and review."""

from msgspec.structs import replace

from flowtool.engine import bodies, turns
from flowtool.engine.operations import Choose, Consult, FindRuling, Overrule, Peek
from flowtool.engine.rulings import ruling_schema
from flowtool.engine.run import Halt, Receipt, Run, outcome_of
from flowtool.engine.scheduler import Region
from flowtool.engine.scope import Failure, Outcome, Position, Ref, Ruling, Variable
from flowtool.language.model import Action, Branch, Node, Verify
from flowtool.language.syntax import Settings
from flowtool.language.template import Template
from flowtool.values import Json

_TRIES_OF_A_MODEL = 3
_UNREADABLE = ("schema_mismatch", "bad_reply")


async def chosen_cases(run: Run, branch: Branch, position: Position, region: Region) -> list[int]:
    """The judge is asked once, about all its cases, and only if no earlier `when` has settled the matter."""
    assert position.node
    tested = [number for number in range(len(branch.cases)) if number not in branch.claims]
    choose = Choose(position, [branch.conditions[number] for number in tested], branch.all)
    chosen = [tested[index] for index in (await run.do("cases", choose, region)).control]
    if position.node.case_judge is None:
        return chosen
    wants_all = branch.all is not None and await run.holds("all", branch.all, position, region)
    if wants_all or not chosen or chosen[0] > min(branch.claims):
        verdicts = await _judge(run, position.node.case_judge, None, len(branch.claims), position, region)
        chosen += [number for number, (verdict, _) in zip(branch.claims, verdicts, strict=True) if verdict == "pass"]
    return sorted(chosen)[: None if wants_all else 1]


async def verified(
    run: Run,
    receipt: Receipt,
    verify: Verify,
    settings: Settings,
    when: Template | None,
    position: Position,
    region: Region,
) -> tuple[Outcome, float | None]:
    """One attempt, with as many reworks as `verify` allows."""
    node = receipt.node
    reworks = isinstance(node.body, Action) and node.body.calls_model
    tries = verify.attempts or (_TRIES_OF_A_MODEL if reworks else 1)
    feedback = None
    while True:
        if receipt.unjudged:
            outcome, retry_after, receipt.unjudged = receipt.unjudged, None, None
        else:
            outcome, retry_after = await bodies.attempt(run, receipt, settings, when, position, region, feedback)
        if outcome.ruling:
            return _as_ruled(run, receipt, outcome), None
        if outcome.error and (outcome.error.code, outcome.error.step) == ("verify_failed", position.path):
            receipt.verdict = "fail", outcome.error.message
        elif outcome.status != "succeeded":
            return outcome, retry_after
        elif node.judge:
            position.scope.outcomes[node.id] = outcome
            given = Ref(outcome.output) if outcome.output else None
            try:
                [receipt.verdict] = await _judge(run, node.judge, given, 1, position, region, settings.timeout)
            except Halt as halt:
                receipt.unjudged = outcome
                return halt.outcome, None
        else:
            receipt.verdict = "pass", ""
        verdict, reason = receipt.verdict
        if verdict == "pass":
            return outcome, None
        if run.before:  # a block or a pure step is worked out anew, so its ruling does not come with its output
            found = await run.scheduler.perform(f"{position.path}:ruling", FindRuling(position, outcome.output), region)
            if found.ruling:
                return _as_ruled(run, receipt, outcome_of(found)), None
        error = outcome.error or position.failure("verify_failed", f"the judge's verdict is {verdict}: {reason}")
        tries -= 1
        if verdict == "unsure" or tries <= 0:
            on_fail = verify.on_fail or ("review" if reworks else "fail")
            ruling = Ruling(verdict, reason, error if on_fail == "warn" else None)
            ruled, comment = await _rule(run, on_fail, outcome.output, error, ruling, position, region)
            if ruled:
                return _as_ruled(run, receipt, ruled), None
            reason = comment or reason
        feedback = (outcome.output, reason) if reworks and outcome.output else None
        receipt.reworks += 1
        when = None


def _as_ruled(run: Run, receipt: Receipt, outcome: Outcome) -> Outcome:
    if ruling := outcome.ruling:
        receipt.verdict = ruling.verdict, ruling.reason
        if ruling.warning:
            run.warnings.append(replace(ruling.warning, step=receipt.path))  # a kept item may have moved
    return replace(outcome, ruling=None)


async def _rule(
    run: Run, on_fail: str, output: str | None, error: Failure, ruling: Ruling, position: Position, region: Region
) -> tuple[Outcome | None, str]:
    """How the step ends; or None, and a person's comment, for another try."""
    answer = None
    if on_fail == "review":
        answer = await run.consult(Consult(position, "review", *_review(position, error), output), region)
        comment = answer.control.get("comment", "")
        if answer.control["action"] == "retry":
            return None, comment
        if answer.control["action"] == "fail":
            error = position.failure("rejected", f"rejected in review{f': {comment}' if comment else ''}")
    stands = on_fail == "warn" or (answer is not None and answer.control["action"] == "accept")
    # Under the step's own name, so that a later retry or reuse finds this, and not the output that was refused.
    overrule = Overrule(position, output, None if stands else error, answer.key if answer else None, ruling)
    return outcome_of(await run.scheduler.perform(position.path, overrule, region)), ""


def _review(position: Position, error: Failure) -> tuple[str, Json]:
    assert position.node
    actions = "accept: go on with it. retry: do it again, heeding the comment. fail: give it up"
    return f"The output of `{position.path}` did not pass: {error.message}", ruling_schema(position.node, actions)


async def _judge(
    run: Run,
    judge: Node,
    given: Variable,
    claims: int,
    position: Position,
    region: Region,
    timeout: float | None = None,
) -> list[tuple[str, str]]:
    """A verdict and a reason for each claim. Whatever is malformed is `unsure`."""
    receipt = await turns.run_inner(run, judge, f"{position.path}/judge", given, position, region, timeout)
    assert receipt.outcome
    said, error = None, receipt.outcome.error
    if receipt.outcome.status == "succeeded":
        said = (await run.do("verdicts", Peek(position, receipt.outcome.output), region)).control
    elif not (error and error.code in _UNREADABLE):
        raise Halt(Outcome(receipt.outcome.status, error=error))
    if not isinstance(said, list) or len(said) != claims:
        said = [None] * claims
    return [
        (each["verdict"], str(each.get("reason", "")))
        if isinstance(each, dict) and each.get("verdict") in ("pass", "fail", "unsure")
        else ("unsure", "its verdict could not be read")
        for each in said
    ]
