"""A tool's reply, as text, data and files."""

import base64
import mimetypes

import msgspec

from flowtool.step import Json, Output, StepError, ToolReply, clip


def unpack(reply: ToolReply, output: Output) -> tuple[str, Json]:
    """The reply's text and structured content. Its images, audio and blobs go to `files`."""
    texts = []
    for block in reply.content:
        part = block.get("resource", block)
        if (encoded := part.get("data", part.get("blob"))) is None:
            texts.append(part.get("text", part.get("uri", "")))
        else:
            output.fields["files"].append(output.attach(_decode(encoded), _suffix(part.get("mimeType", ""))))
    text = "\n".join(texts)
    # Python servers repeat a text result in this wrapper, which would hide the JSON that the text holds.
    return text, None if reply.structured == {"result": text} else reply.structured


def parse_page(text: str) -> Json:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        raise StepError("bad_page", f"a page must be JSON, but the tool gave: {clip(text, 200)}") from None


def _decode(encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded + "==")
    except ValueError:
        raise StepError("tool_error", "the tool's reply holds a file that is not valid base64") from None


def _suffix(media_type: str) -> str:
    kind = media_type.partition(";")[0].strip()
    subtype = kind.rpartition("/")[2]
    return mimetypes.guess_extension(kind) or (f".{subtype}" if subtype.isalnum() else ".bin")
