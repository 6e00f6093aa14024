"""Joins outputs into one JSON list, one at a time."""

from flowtool.runtime.effort import QUICK_BYTES, TooHeavy
from flowtool.runtime.execution.view import View
from flowtool.runtime.outputs.writer import OutputWriter
from flowtool.runtime.records import Blob
from flowtool.values import encode


def joined(keys: list[str | None], view: View, before: bytes = b"", after: bytes = b"") -> Blob | None:
    outputs = view.facts.outputs
    parts = list(map(outputs.of, keys))
    if view.quick and sum(each.size + 16 for each in parts if each) > QUICK_BYTES:
        raise TooHeavy
    writer, pending, size = OutputWriter(outputs), [before, b"["], 0
    for number, (key, output) in enumerate(zip(keys, parts, strict=True)):
        if output and output.data and not (view.masked and output.data.masked):  # it is JSON already
            part = outputs.artifacts.read(output.data)
        else:
            part = encode(outputs.value(key, view.masked, quick=False))
        pending += (b",", part) if number else (part,)
        if (size := size + len(part)) > QUICK_BYTES:
            writer.write(b"".join(pending))
            pending, size = [], 0
    writer.write(b"".join([*pending, b"]", after]))
    return writer.close("", None, quick=False).body
