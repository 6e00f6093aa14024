"""The `encoding` key."""

from typing import Annotated, TypeAlias

from pydantic import AfterValidator

from flowtool.step import Text


def is_encoding(name: str) -> bool:
    # Not codecs.lookup(), which also knows codecs such as base64 that give no text.
    try:
        b"\xff".decode(name, "replace")
    except (LookupError, ValueError):
        return False
    return True


def _known(name: str) -> str:
    if not is_encoding(name):
        raise ValueError("must be a text encoding, such as utf-8, utf-16, cp1252 or shift_jis")
    return name


Encoding: TypeAlias = Annotated[Text, AfterValidator(_known)]
