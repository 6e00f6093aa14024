"""One call of a downstream tool, with the questions that the tool asks on the way."""

import asyncio
from collections.abc import Mapping

from flowtool.step import Context, Json, Question, ToolReply
from flowtool.step.tools import StateRefused, ToolCaller

_POLL_SECONDS = 0.25


async def call_tool(context: Context, name: str, arguments: Mapping[str, Json], *, hold: bool) -> ToolReply:
    """Unless `hold` is set, a stateless server's question drops the step, and the call goes on from notes."""

    async def ask_in_call(message: str, schema: Json) -> Json:
        return await context.ask(Question(message, schema), hold=True)

    caller = ToolCaller(context.run_id, context.progress, ask_in_call)
    notes = {} if hold else context.notes
    given: list[Json] = notes.setdefault("given", [])
    answers: dict[str, Json] = notes.setdefault("answers", {})
    reusable: list[Json] = []
    began_again = False

    async def answer(question: Json) -> Json:
        if reusable and reusable[0]["question"] == question:
            given.append(reusable.pop(0))
        else:
            given.append({"question": question, "answer": await context.ask(Question(**question), hold=hold)})
        return given[-1]["answer"]

    while True:
        needs = notes.get("needs") or {"questions": {}, "state": None}
        for key, question in needs["questions"].items():
            if key not in answers:
                answers[key] = await answer(question)
        try:
            reply = await context.tools.call(name, arguments, caller, answers=answers, state=needs["state"])
        except StateRefused:
            if began_again:
                raise
            # An answer may outlast the server's state. Begin again, and don't ask the same things twice.
            began_again, notes["needs"] = True, None
            reusable[:], given[:] = given, []
        else:
            if reply.needs_input is None:
                return reply
            notes["needs"] = reply.needs_input
            if not reply.needs_input["questions"]:
                await asyncio.sleep(_POLL_SECONDS)
        answers.clear()
