"""Adds entries to the `mcp_servers` of flowtool's own config, keeping its comments and layout."""

import json
import re
from contextlib import suppress
from pathlib import Path

import yaml

from flowtool.errors import FlowError
from flowtool.language.text.yaml import load_yaml
from flowtool.service.hosts import files
from flowtool.values import Json

_KEYS = ("mcp_servers", "mcpServers")


def add_servers(path: Path, entries: dict[str, Json], *, private: bool = False) -> None:
    old = files.read_text(path).removeprefix("\ufeff")
    before = load_yaml(old).value or {}
    key = next((each for each in _KEYS if each in before), _KEYS[0])
    new = _inserted(old if old.endswith("\n") or not old else old + "\n", key, entries)
    with suppress(FlowError):
        if load_yaml(new).value == before | {key: (before.get(key) or {}) | entries}:
            files.write_text(path, new, private=private)
            return
    raise FlowError("file_error", f"{path} can't be added to as it is laid out. Add this:\n{key}:\n{_block(entries)}")


def _inserted(text: str, key: str, entries: dict[str, Json]) -> str:
    root = yaml.compose(text, yaml.SafeLoader)
    pairs = {name.value: (name, value) for name, value in root.value} if isinstance(root, yaml.MappingNode) else {}
    if key not in pairs:
        if isinstance(root, yaml.MappingNode) and root.flow_style:
            return _into_braces(text, root, {key: entries})
        return f"{text}{key}:\n{_block(entries)}"
    name, servers = pairs[key]
    if isinstance(servers, yaml.MappingNode) and servers.flow_style:
        return _into_braces(text, servers, entries)
    margin = servers.value[0][0].start_mark.column if isinstance(servers, yaml.MappingNode) else 2
    start = text.index("\n", name.end_mark.index) + 1
    return text[:start] + _block(entries, " " * margin) + text[start:]


def _into_braces(text: str, mapping: yaml.Node, entries: dict[str, Json]) -> str:
    start = mapping.start_mark.index + 1
    return text[:start] + _json(entries)[1:-1] + ", " * bool(mapping.value) + text[start:]


def _block(entries: dict[str, Json], margin: str = "  ") -> str:
    lines = []
    for name, entry in entries.items():
        lines.append(f"{margin}{name if re.fullmatch(r'[A-Za-z][A-Za-z0-9_-]*', name) else _json(name)}:\n")
        lines += [f"{margin * 2}{key}: {_json(value)}\n" for key, value in entry.items()]
    return "".join(lines)


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)
