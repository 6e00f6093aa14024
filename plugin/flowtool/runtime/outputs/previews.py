"""A value itself where it is small, and else its size, shape and start."""

from flowtool.runtime.outputs.reader import Outputs
from flowtool.values import Json, as_text, clip, cut, encode, is_shallow

_HEAD_BYTES = 1500


def result_json(outputs: Outputs, key: str | None, room: int, quick: bool) -> dict[str, Json]:
    """The result itself if it fits in so many bytes, and else a preview."""
    output = outputs.of(key)
    if output and (blob := output.data or output.body):
        is_text = not output.is_structured
        if blob.size > (2 * room if is_text else outputs.limits.read_bytes):
            with outputs.artifacts.open(blob.masked or blob) as file:
                head = outputs.artifacts.masker.text(file.read(_HEAD_BYTES).decode(output.encoding, errors="replace"))
            return {"result_preview": _preview(blob.size, "text" if is_text else "too large to read", head)}
    return value_json(outputs.value(key, masked=True, quick=quick), room)


def value_json(value: Json, room: int) -> dict[str, Json]:
    return {"result": value} if len(encode(value)) <= room and is_shallow(value) else {"result_preview": preview(value)}


def preview(value: Json) -> dict[str, Json]:
    content = encode(value)
    head = value[:_HEAD_BYTES] if isinstance(value, str) else content[:_HEAD_BYTES].decode(errors="ignore")
    return _preview(len(content), cut(shape(value), 1000), head)


def _preview(size: int, described: str, head: str) -> dict[str, Json]:
    return {"bytes": size, "shape": described, "head": cut(head + "…", _HEAD_BYTES // 3)}


def shape(value: Json, depth: int = 0) -> str:
    if isinstance(value, list):
        return f"list({len(value)})" + (f" of {shape(value[0], depth + 1)}" if value and depth < 3 else "")
    if isinstance(value, dict):
        if depth >= 3 or len(value) > 30:
            inner = f" of {shape(next(iter(value.values())), depth + 1)}" if depth < 3 else ""
            return f"map({len(value)}){inner}"
        return "{" + ", ".join(f"{clip(key, 40)}: {shape(each, depth + 1)}" for key, each in value.items()) + "}"
    if value is None or isinstance(value, bool):
        return as_text(value) if value is None else "boolean"
    return "text" if isinstance(value, str) else "number"
