"""One turn of an `a2a` step. The notes say where the last one left off:

card       the agent's name and interfaces, read in the first turn
unsent     the id of the message that this turn is to send, chosen a turn before so that a repeat is known as one
chosen_in  the process that chose the first message's id
task       the task's id and its context's
question   what the agent asks, until it has been answered
answer     the answer, until it has been sent
asked      the status that held the last question, for as long as the agent shows it
since      when the last message was sent
shown      the last line of progress
"""

import time
from contextlib import suppress
from functools import cached_property
from typing import NoReturn
from uuid import uuid4

from a2a.types import AgentCard, Message, Role, Task, TaskState, TaskStatus
from google.protobuf.json_format import MessageToDict, ParseDict

from flowtool.step import Context, Json, Question, StepError
from flowtool_steps.a2a.card import read_card
from flowtool_steps.a2a.delivery import deliver
from flowtool_steps.a2a.line import Line, Unavailable
from flowtool_steps.a2a.parts import parts_for, values_in, words_in
from flowtool_steps.a2a.peer import Peer, has_received
from flowtool_steps.a2a.step import A2a

_THIS_PROCESS = uuid4().hex
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 30

_ENDINGS = {
    TaskState.TASK_STATE_COMPLETED: None,
    TaskState.TASK_STATE_FAILED: "failed",
    TaskState.TASK_STATE_REJECTED: "rejected",
    TaskState.TASK_STATE_CANCELED: "cancelled",
}
_NEEDS = {
    TaskState.TASK_STATE_INPUT_REQUIRED: "asks",
    TaskState.TASK_STATE_AUTH_REQUIRED: "needs authorization (answer once it has been given)",
}


class Conversation:
    def __init__(self, step: A2a, context: Context) -> None:
        self._step = step
        self._context = context
        self._notes = context.notes
        self._line = Line(step, context)

    async def take_turn(self) -> None:
        notes = self._notes
        if "card" not in notes:
            await self._prepare()
        elif "question" in notes:
            await self._ask()
        elif "task" not in notes:
            await self._begin()
        elif "unsent" in notes:
            await self._answer()
        else:
            await self._react(await self._look())

    async def call_off(self) -> None:
        notes = self._notes
        if "card" not in notes:
            return
        task_id = notes["task"]["id"] if "task" in notes else await self._peer.find(notes["unsent"])
        if task_id is None:
            return
        try:
            await self._peer.cancel(task_id)
        except StepError as error:
            with suppress(StepError):
                if (await self._peer.get(task_id)).status.state in _ENDINGS:
                    return
            raise StepError(error.code, f"Task {task_id} may still be running. {error.message}") from None

    @cached_property
    def _peer(self) -> Peer:
        return Peer(self._line, ParseDict(self._notes["card"], AgentCard()))

    async def _prepare(self) -> NoReturn:
        parts_for(self._step.message, self._step.data)
        card = await read_card(self._line)
        self._notes.update(card=MessageToDict(card), unsent=str(uuid4()), chosen_in=_THIS_PROCESS)
        self._context.turns.end()

    async def _begin(self) -> None:
        notes, step = self._notes, self._step
        # A process that died may have sent it already.
        task_id = await self._peer.find(notes["unsent"]) if notes["chosen_in"] != _THIS_PROCESS else None
        if task_id:
            await self._settle(await self._peer.get(task_id))
        else:
            await self._send(step.message, step.data, None, step.context_id)

    async def _ask(self) -> NoReturn:
        question = self._notes["question"]
        # A question that comes with data, such as a form, may want data back.
        schema = {"type": "string" if question["details"] is None else ["string", "object"], "minLength": 1}
        answer = await self._context.ask(Question(question["message"], schema, details=question["details"]))
        del self._notes["question"]
        self._notes.update(answer=answer, unsent=str(uuid4()), since=time.time())
        self._context.turns.end()

    async def _answer(self) -> None:
        task, answer = await self._look(), self._notes["answer"]
        if has_received(task, self._notes["unsent"]) or not self._is_as_asked(task.status):
            await self._settle(task)
        elif isinstance(answer, str):
            await self._send(answer, None, task.id, task.context_id)
        else:
            await self._send("", answer, task.id, task.context_id)

    async def _send(self, text: str, data: Json, task_id: str | None, context_id: str | None) -> None:
        message = Message(
            message_id=self._notes["unsent"],
            role=Role.ROLE_USER,
            parts=parts_for(text, data),
            task_id=task_id,
            context_id=context_id,
        )
        await self._settle(await self._peer.send(message))

    async def _settle(self, reply: Task | Message) -> None:
        """The agent has the message, or no longer needs it."""
        del self._notes["unsent"]
        self._notes.pop("answer", None)
        self._notes["since"] = time.time()
        if isinstance(reply, Message):
            await deliver(reply, self._context.output, self._line)
        else:
            self._notes["task"] = {"id": reply.id, "context": reply.context_id}
            await self._react(reply)

    async def _look(self) -> Task:
        """An agent that is out of reach is waited for: to fail would lose the task, and a retry would make another."""
        task = self._notes["task"]
        try:
            return await self._peer.get(task["id"])
        except Unavailable as error:
            self._pause(f"Trying again: {error.message}", error.retry_after or 0)
        except StepError:
            self._context.output.fields.update(task_id=task["id"], context_id=task["context"] or None)
            raise

    async def _react(self, task: Task) -> None:
        state, said = task.status.state, task.status.message.parts
        name, words = self._peer.name, words_in(said)
        if state in _ENDINGS:
            ending = _ENDINGS[state]
            await deliver(task, self._context.output, self._line, fetch=ending is None)
            if ending:
                raise StepError("task_failed", f"{name} reports task {task.id} as {ending}{_after(words)}")
        elif state not in _NEEDS:
            self._notes.pop("asked", None)
            self._pause(f"{name} is working{_after(words)}")
        elif self._is_as_asked(task.status):
            self._pause(f"{name} has the answer.")
        else:
            message = f"{name} {_NEEDS[state]}: {words or 'How should it go on?'}"
            self._notes.update(question={"message": message, "details": values_in(said) or None})
            self._notes["asked"] = [task.status.timestamp.ToJsonString(), task.status.message.message_id]
            self._context.turns.end()

    def _is_as_asked(self, status: TaskStatus) -> bool:
        """An agent may show a question for a while after its answer, with the message moved to the history."""
        if status.state not in _NEEDS or "asked" not in self._notes:
            return False
        moment, message_id = self._notes["asked"]
        return bool(status.timestamp.ToJsonString() == moment and status.message.message_id in (message_id, ""))

    def _pause(self, progress: str, at_least: float = 0) -> NoReturn:
        """In step with the task's age, so that its end is noticed at most a fifth late."""
        if progress != self._notes.get("shown"):
            self._notes["shown"] = progress
            self._context.progress(progress)
        fifth = (time.time() - self._notes["since"]) / 5
        self._context.turns.end(pause=max(at_least, _SHORTEST_PAUSE, min(fifth, _LONGEST_PAUSE)))


def _after(words: str) -> str:
    return f": {words}" if words else "."
