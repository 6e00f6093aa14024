"""A definition as the YAML that a person would want to find in the file."""

import re

import yaml

from flowtool.errors import FlowError
from flowtool.language.text.yaml import load_yaml
from flowtool.values import Json, encode

_FIRST = ("description", "inputs", "id", "type", "title", "needs", "when", "for_each", "as")
_LAST = ("steps", "finally", "on_error", "result")
_STEP_LISTS = ("steps", "finally", "on_error", "otherwise", "cases")
_SHORT_LINE = 80


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Json) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        # Quoted wherever YAML 1.2 would read something else, which PyYAML's own 1.1 rules don't all know.
        is_printable = text.replace("\n", "").isprintable()
        style = "|" if "\n" in text and is_printable else None if is_printable and _reads_as_itself(text) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_items(self, items: list[Json]) -> yaml.Node:
        is_short = len(encode(items)) <= _SHORT_LINE and not any(isinstance(each, dict | list) for each in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_short)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)


def as_yaml(definition: Json) -> str:
    text: str = yaml.dump(_ordered(definition), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6)
    return text


def normalized(text: str) -> str:
    """The author's own text and comments, less a byte order mark, a code fence and a common indent."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    indent = min((len(line) - len(line.lstrip(" ")) for line in lines if line.strip()), default=0)
    text = "\n".join(line[indent:] if line.startswith(" " * indent) else line.lstrip(" ") for line in lines)
    fenced = re.fullmatch(r"(\s*)```\w*(\n.*\n)```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text


def for_saving(text: str) -> str:
    """JSON becomes YAML, and stray blank lines go, unless that would lose a comment or change a value."""
    document = load_yaml(text)
    is_json = text.lstrip().startswith("{") and " #" not in text and not document.spellings
    tidied = as_yaml(document.value) if is_json else text.strip("\n") + "\n"
    return tidied if load_yaml(tidied).value == document.value else text


def _reads_as_itself(text: str) -> bool:
    try:
        return bool(load_yaml(text, max_nodes=100).value == text)
    except FlowError:
        return False


def _ordered(value: Json) -> Json:
    """The keys of the file and of its steps. A user's own maps keep their order."""
    if not isinstance(value, dict):
        return value

    def rank(key: str) -> int:
        return _FIRST.index(key) - len(_FIRST) if key in _FIRST else _LAST.index(key) + 1 if key in _LAST else 0

    return {
        key: list(map(_ordered, value[key])) if key in _STEP_LISTS and isinstance(value[key], list) else value[key]
        for key in sorted(value, key=rank)
    }
