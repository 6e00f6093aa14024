"""The keys of a test file."""

from functools import cache
from typing import Annotated, Literal

from pydantic import Field, create_model

from flowtool.language.syntax import Condition, short_for
from flowtool.step import Keys, Text
from flowtool.values import Json


class MockError(Keys):
    code: str | None = None
    message: Text = "the mock failed"


class MockKeys(Keys):
    text: Text | None = None
    data: Json = None
    error: Annotated[MockError, short_for("message")] | None = None

    @property
    def has_data(self) -> bool:
        return "data" in self.model_fields_set


@cache
def mock_keys(added: tuple[str, ...]) -> type[MockKeys]:
    """With the fields that the step's type adds, such as `exit_code`."""
    fields: Json = dict.fromkeys(added, (Json, None))
    model: type[MockKeys] = create_model("MockKeys", __base__=MockKeys, **fields)
    return model


class ExpectedError(Keys):
    code: str | None = None
    step: str | None = None
    message: Text | None = None
    """A part of it."""


class Expect(Keys):
    status: Literal["succeeded", "failed", "waiting"] | None = None
    """`succeeded` by default, or with `error`, `failed`."""
    result: Json = None
    error: Annotated[ExpectedError, short_for("code")] | None = None
    check: list[Condition] | Condition = Field(default=[])

    @property
    def has_result(self) -> bool:
        return "result" in self.model_fields_set


class CaseKeys(Keys):
    name: Text
    inputs: dict[str, Json] = Field(default={})
    mocks: dict[str, Json] = Field(default={})
    answers: dict[str, Json] = Field(default={})
    real: list[str] | str = Field(default=[])
    expect: Expect = Field(default_factory=Expect)
