"""The `engine` of the user's config: where runs go when they leave this machine."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, StrictBool

from flowtool.step import Duration, Keys, Text


def _matching(pattern: str, wanted: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {wanted}")
        return text

    return AfterValidator(check)


NAME = r"\w[\w.-]{0,99}"
Name = Annotated[Text, _matching(f"(?a){NAME}", "a name of letters, digits, `_`, `-` and `.`")]


class Tls(Keys):
    """The files are PEM. Their paths are from the user's config."""

    ca: Text | None = None
    cert: Text | None = None
    key: Text | None = None
    server_name: Text | None = None


class Temporal(Keys):
    address: Annotated[Text, _matching(r"[^\s/@]+:\d+", "HOST:PORT")]
    namespace: Name = "default"
    task_queue: Name = "flowtool"
    tls: StrictBool | Tls | None = None
    """By default, on only with an API key."""
    api_key: Text | None = None
    lost_after: Annotated[Duration, Field(ge=2)] = 20
    """How long a worker may be silent before its steps are given to another."""


class Engine(Keys):
    temporal: Temporal
    artifacts: Annotated[
        Text, _matching(r"s3://[\w.-]+(/.*)?|(file://)?/.*|~/.*", "s3://BUCKET or a folder's full path")
    ]
