"""Between plain values and the parts of a message."""

from collections.abc import Iterable

from a2a.types import Part
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.message import DecodeError

from flowtool.step import Json, StepError
from flowtool_steps.a2a.numbers import restore, shield


def parts_for(text: str, data: Json) -> list[Part]:
    parts = [Part(text=text)] if text else []
    if data is not None:
        try:
            # Protobuf limits depth when it reads, so the way back is tried too.
            parts.append(Part.FromString(ParseDict({"data": shield(data)}, Part()).SerializeToString()))
        except (ParseError, DecodeError, RecursionError):
            raise StepError("bad_request", "The data is nested too deeply for an A2A message.") from None
    if not parts:
        raise StepError("bad_request", "There is nothing to send: message is empty, and there is no data.")
    return parts


def texts_in(parts: Iterable[Part]) -> list[str]:
    return [part.text for part in parts if part.HasField("text")]


def words_in(parts: Iterable[Part]) -> str:
    return "\n".join(texts_in(parts))


def values_in(parts: Iterable[Part]) -> list[Json]:
    return [restore(MessageToDict(part.data)) for part in parts if part.HasField("data")]
