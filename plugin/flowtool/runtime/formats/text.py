"""Bytes as text."""

from flowtool.errors import FlowError

_BOM = "\ufeff"


def to_text(raw: bytes, encoding: str) -> str:
    """For reading: bytes that are not valid show as U+FFFD."""
    return raw.decode(encoding, "replace").removeprefix(_BOM)


def to_exact_text(raw: bytes, encoding: str) -> str:
    """For parsing: a replaced byte would be a wrong value that nobody sees."""
    try:
        return raw.decode(encoding).removeprefix(_BOM)
    except UnicodeDecodeError as error:
        line = to_text(raw[: error.start], encoding).count("\n") + 1
        raise FlowError(
            "parse_error",
            f"Line {line} is not valid {encoding} (byte 0x{error.object[error.start]:02x}). "
            "Set `encoding` to the one that the text was saved in, such as cp1252 or utf-16.",
        ) from None
