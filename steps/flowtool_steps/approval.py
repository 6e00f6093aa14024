"""The `approval` step."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from flowtool.step import Context, Json, Outline, Question, Step, StepError, Surroundings, Text, Words

# `approved` is required, as a host with nobody at it may accept any form that has no required field.
_ANSWER = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "comment": {"type": "string"}},
    "required": ["approved"],
    "additionalProperties": False,
}


class Approval(Step):
    """Waits for a yes or no. A no fails the step with `rejected`; either way `data` is `{approved, comment}`."""

    waits: ClassVar[bool] = True
    verdict = "approved"
    other_names = ("approve", "confirm", "manual")
    other_keys: ClassVar[Words] = {"message": "prompt question text"}

    message: Text
    """What is to be approved."""
    details: Json = None
    """Anything that the person should see first, however large."""
    approver: Literal["person", "anyone"] = "person"
    """With `anyone`, the calling model may answer too."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        return Outline(_ANSWER)

    async def run(self, context: Context) -> None:
        question = Question(self.message, _ANSWER, "approval", self.approver == "person", self.details)
        answer = {"approved": False, "comment": ""} | await context.ask(question)
        context.output.set_data(answer)
        if not answer["approved"]:
            raise StepError("rejected", f"rejected: {answer['comment']}" if answer["comment"] else "rejected")
