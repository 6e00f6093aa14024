"""Reads and changes other programs' config files, leaving all else in them as it is."""

import json
import os
import tomllib
from collections.abc import Sequence
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.service.hosts import jsonc
from flowtool.service.writing import write_whole
from flowtool.values import Json

_BOM = "\ufeff"


def read_text(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        if path.exists() and not path.is_file():
            raise FlowError("host_config", f"{path} is not a file")
        return path.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise FlowError("file_error", f"{path} can't be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FlowError("host_config", f"{path} is not UTF-8") from None


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    """A link stays a link."""
    write_whole(Path(os.path.realpath(path)), text, private=private)


def read_document(path: Path) -> dict[str, Json]:
    return _parse(path, read_text(path).removeprefix(_BOM))


def set_keys(path: Path, at: Sequence[str], values: dict[str, Json]) -> None:
    """Set these keys of the map at `at`, which is made if need be."""
    old = read_text(path)
    text = old.removeprefix(_BOM)
    expected = table = _parse(path, text)
    for depth, key in enumerate(at, 1):
        if not isinstance(table := table.setdefault(key, {}), dict):
            raise FlowError("host_config", f"in {path}, `{'.'.join(at[:depth])}` is not a map. Nothing was changed")
    table.update(values)
    new = (_set_in_toml if path.suffix == ".toml" else jsonc.set_keys)(text, at, values)
    if json.dumps(_parse(path, new), sort_keys=True, default=str) != json.dumps(expected, sort_keys=True, default=str):
        raise FlowError("host_config", f"{path} is laid out in a way that can't be added to. Nothing was changed")
    if "\r\n" in old and "\n" not in old.replace("\r\n", ""):
        new = new.replace("\r\n", "\n").replace("\n", "\r\n")
    write_text(path, _BOM * old.startswith(_BOM) + new)


def _parse(path: Path, text: str) -> dict[str, Json]:
    is_toml = path.suffix == ".toml"
    try:
        document = tomllib.loads(text) if is_toml else jsonc.parse(text)
    except (ValueError, RecursionError) as error:
        raise FlowError("host_config", f"{path} is not valid {'TOML' if is_toml else 'JSON'}: {error}") from None
    if not isinstance(document, dict):
        raise FlowError("host_config", f"{path} does not hold a JSON object")
    return document


def _set_in_toml(text: str, at: Sequence[str], values: dict[str, Json]) -> str:
    import tomlkit
    from tomlkit.items import InlineTable

    document = tomlkit.parse(text)
    table: Json = document
    path = list(at)
    while path and path[0] in table:
        table = table[path.pop(0)]
    if path and not isinstance(table, InlineTable):
        # At the end, a new table can't come between another and its keys or its comment.
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        return text + gap + tomlkit.dumps(jsonc.nested(at, values))
    for key, value in jsonc.nested(path, values).items():
        table[key] = value
    return tomlkit.dumps(document)
