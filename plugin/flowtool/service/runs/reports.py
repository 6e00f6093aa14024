"""Runs, waits and receipts as replies."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

from flowtool.engine.operations import Wait
from flowtool.engine.run import Receipt
from flowtool.runtime.execution.replay import Replay
from flowtool.runtime.execution.summary import error_json, usage_json
from flowtool.runtime.local.runner import Runner
from flowtool.runtime.storage.runs import RunRow
from flowtool.runtime.storage.waits import WaitRow
from flowtool.service.replies import Reply, fitting, moment, room_beside
from flowtool.values import Json, cut, decode, encode

_WAITS_LISTED = 10
_SMALL_BYTES = 1000


def run_reply(runner: Runner, run: RunRow) -> Reply:
    reply: Reply = {"run": run.id, "status": run.status}
    if run.ending is not None:
        reply |= decode(run.ending)
        if "result_preview" in reply:
            reply["next"] = "The result is large. Take what you need with workflow_read, e.g. expr `result`."
        elif run.status == "failed":
            reply["next"] = _after_failure(reply)
        return reply
    if run.wake_at is not None:
        reply["wake_at"] = moment(run.wake_at)
    waits = runner.store.waits.listed(run.id, time.time(), _WAITS_LISTED + 1)
    if shown := fitting(map(wait_json, waits[:_WAITS_LISTED]), room_beside(reply)):
        reply["waiting"] = shown
    if len(waits) > len(shown):
        reply["more_waiting"] = runner.store.waits.count_open(run.id) - len(shown)
    if hindrance := runner.hindrance(run):
        reply["next"] = hindrance
    elif waits and waits[0].asked.person:
        reply["next"] = "A person must answer: call workflow_answer with run and id to ask them."
    elif waits:
        reply["next"] = "Answer with workflow_answer."
    else:
        reply["next"] = "It is still going. Don't start it again: call workflow_status with `wait`."
    return reply


def _after_failure(reply: Reply) -> str:
    if reply["error"]["code"] in ("rejected", "abandoned"):
        return "The answer was no. Don't try again unless you are asked to."
    again = "Fix the inputs or the workflow, then workflow_start with `reuse` to keep the finished steps."
    if "cleanup" not in reply:
        again += " If the cause has passed, workflow_control retry."
    has_an_agent_acted = reply.get("usage", {}).get("tool_calls")
    return f"{again} An agent that failed starts anew, and may repeat its calls." if has_an_agent_acted else again


def wait_json(wait: WaitRow) -> Reply:
    asked = wait.asked
    shown = {"id": wait.id, "kind": asked.kind, "message": cut(asked.message, 3000), "schema": asked.schema}
    if len(encode(asked.schema)) > 4000:
        shown["schema"] = {"description": cut(encode(asked.schema).decode(), 4000)}
    if asked.person:
        shown["person"] = True
    elif asked.details and not asked.details.file and asked.details.size <= _SMALL_BYTES:
        shown["details"] = decode(asked.details.text)
    if wait.expires is not None:
        shown["expires"] = moment(wait.expires)
    return shown


def run_line(run: RunRow) -> Reply:
    line = {"run": run.id, "workflow": run.workflow, "status": run.status, "started": moment(run.started)}
    if errand := run.errand:  # it would pass for a run of the steps
        line["only_to"] = errand
    return line if run.ended is None else line | {"seconds": round(run.ended - run.started, 3)}


def batch_reply(replies: Sequence[Reply]) -> Reply:
    """Every run's id and status, and as many whole replies as fit."""
    runs = [{"run": each["run"], "status": each["status"]} for each in replies]
    room, is_whole = room_beside({"runs": runs}), True
    for index, each in enumerate(replies):
        whole = {key: value for key, value in each.items() if key != "next"}
        if (extra := len(encode(whole)) - len(encode(runs[index]))) <= room:
            runs[index], room = whole, room - extra
        else:
            is_whole = False
    if is_whole and all(each["status"] == "succeeded" for each in replies):
        return {"runs": runs}
    return {"runs": runs, "next": "For more of one run, call workflow_status."}


def add_receipts(reply: Reply, replay: Replay, offset: int) -> Reply:
    if room_beside(reply) < 4000:  # the receipts are what was asked for
        reply = {key: value for key, value in reply.items() if key not in ("result", "waiting", "warnings")}
        reply["next"] = "For the rest of the run, call workflow_status without `steps`."
    shown = fitting(receipts(replay, offset), room_beside(reply))
    reply = reply | {"steps": shown}
    if offset + len(shown) < len(replay.interpreter.run.receipts):
        reply["next_offset"] = offset + len(shown)
    return reply


def receipts(replay: Replay, offset: int = 0) -> Iterator[Reply]:
    waiting = waiting_paths(replay)
    for receipt in islice(replay.interpreter.run.receipts, offset, None):
        yield receipt_json(receipt, replay, waiting)


def waiting_paths(replay: Replay) -> set[str]:
    return {each.position.path for each in replay.pending.values() if isinstance(each, Wait)}


def receipt_json(receipt: Receipt, replay: Replay, waiting: set[str]) -> Reply:
    outcome = receipt.outcome
    status = outcome.status if outcome else "waiting" if receipt.path in waiting else "running"
    record = replay.outputs.records.get(outcome.output or "") if outcome else None
    turn = replay.outputs.records.get(receipt.latest or "") or record
    is_own = record is not None and record.key.partition("#")[0] == receipt.path
    fields: dict[str, Json] = {
        "id": receipt.path,
        "type": receipt.node.type,
        "title": receipt.node.title and cut(receipt.node.title, 200),
        "status": status,
        "started": moment(receipt.started),
        "seconds": None if receipt.ended is None else round(max(0.0, receipt.ended - receipt.started), 3),
        "attempts": receipt.attempts if receipt.attempts and status != "skipped" else None,
        "items": receipt.items,
        "items_ended": receipt.items_ended if receipt.items and status != "succeeded" else None,
        "bytes": record.output.size if record and record.output else None,
        "reused": record.kept or None if record and is_own else None,
        "answered_by": record.answered_by if record and is_own else None,
        "usage": usage_json(receipt.usage) if receipt.usage.turns else None,
        "transcript": str(replay.artifacts.files / turn.transcript)
        if turn and turn.transcript and (is_own or receipt.latest)
        else None,
        "verdict": receipt.verdict and {"verdict": receipt.verdict[0], "reason": cut(receipt.verdict[1], 500)},
        "reworks": receipt.reworks or None,
        "error": error_json(outcome.error, 500) if outcome and outcome.error else None,
    }
    return {name: value for name, value in fields.items() if value is not None}
