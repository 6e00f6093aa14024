"""Makes a checker's repair in a file's own text, so that its comments and layout stay as they are.

Each operation of the JSON Patch is tried in a few ways, the least disturbing first. A way counts only if the
text then reads as exactly what the patch gives.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate
from textwrap import indent

import jsonpatch
import yaml
from jsonpointer import JsonPointer, JsonPointerException, resolve_pointer

from flowtool.errors import FlowError
from flowtool.language.settings.limits import Limits
from flowtool.language.text.repairs import Edit, Patch, edited
from flowtool.language.text.source import Reading
from flowtool.language.text.yaml import load_yaml
from flowtool.service.authoring.tidy import as_yaml
from flowtool.values import Json, decode, encode

_LINE = re.compile("[^\n\r\x85\u2028\u2029]*(?:\r\n|[\n\r\x85\u2028\u2029]|$)")
_TOKEN = re.compile(r"\w+|\s+|.")
_MISFITS = (FlowError, LookupError, ValueError, TypeError, jsonpatch.JsonPatchException, JsonPointerException)


def quoted(text: str, limits: Limits) -> str:
    """With the quotes that the checker had to add in order to read it."""
    with suppress(FlowError):
        document = Reading(text, "", limits).document
        return document.text if document.added or "\\u" not in text else text
    return text


def mended(text: str, patch: str, limits: Limits) -> str:
    """`patch` is JSON text."""
    text = quoted(text, limits)
    with suppress(*_MISFITS):
        for operation in decode(patch, type=Patch):
            text = _apply(text, operation, limits)
        return text
    raise FlowError("cannot_repair", "this repair can't be made without rewriting other lines: make it by hand")


def _apply(text: str, operation: dict[str, Json], limits: Limits) -> str:
    def read(text: str) -> Json:
        return load_yaml(text, max_size=2 * limits.file_bytes, issues=[]).value

    before = read(text)
    wanted = encode(jsonpatch.apply_patch(before, [operation]), order="sorted")
    for attempt in _attempts(_Layout(text), operation, before):
        with suppress(FlowError):
            if encode(read(attempt), order="sorted") == wanted:
                return attempt
    raise LookupError


def _attempts(layout: "_Layout", operation: dict[str, Json], before: Json) -> Iterator[str]:
    path = JsonPointer(operation["path"]).parts
    if operation["op"] == "remove":
        yield layout.without(path)
    elif operation["op"] != "move":
        yield from layout.putting(path, _spellings(operation["value"]), operation)
    else:
        source = JsonPointer(operation["from"]).parts
        if source[:-1] == path[:-1]:
            yield from layout.renaming(source, path[-1])
        spellings = [layout.spelling(source), *_spellings(resolve_pointer(before, operation["from"]))]
        if path != source[: len(path)]:
            layout = _Layout(layout.without(source))
        yield from layout.putting(path, spellings, {"op": "add"})


def _spellings(value: Json) -> list[str]:
    """Ways to write a value after `key:`, for a key in the first column."""
    return [as_yaml({"k": value}).removesuffix("...\n")[2:].rstrip("\n"), " " + encode(value).decode()]


class _Layout:
    """Where a text's values stand."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._root: Json = yaml.compose(text, yaml.CSafeLoader)
        self._lines = [0, *accumulate(map(len, _LINE.findall(text)))]
        self._is_json = text.lstrip().startswith("{")

    def spelling(self, path: list[str]) -> str:
        """The value as it is written, moved left with its key."""
        key, node = self._entry(path)
        start = self._start(node) if key is node else self._after(key)
        written = self._text[start : self._end(node)].replace("\n" + " " * key.start_mark.column, "\n")
        return written if written[:1].isspace() else " " + written

    def renaming(self, path: list[str], name: str) -> Iterator[str]:
        key, _ = self._entry(path)
        for spelt in self._keys(name):
            yield self._with(self._start(key), self._end(key), spelt)

    def without(self, path: list[str]) -> str:
        parent, (key, node) = self._entry(path[:-1])[1], self._entry(path)
        text, start, end = self._text, self._start(key), self._end(node)
        if parent.flow_style:
            if comma := re.match(r"\s*,\s*", text[end:]):
                return self._with(start, end + comma.end(), "")
            return self._with(len(text[:start].rstrip().removesuffix(",")), end, "")
        start = text.rindex("-", 0, start) if key is node else start
        if len(parent.value) == 1:
            return self._with(start, end, "[]" if key is node else "{}")
        line = text.rfind("\n", 0, start) + 1
        if not text[line:start].strip() and (rest := re.match(r" *(\r?\n|\Z)", text[end:])):
            return self._with(line, end + rest.end(), "")
        return self._with(start, len(text) - len(text[end:].lstrip()), "")  # what follows takes its place

    def putting(self, path: list[str], spellings: list[str], operation: dict[str, Json]) -> Iterator[str]:
        parent = self._entry(path[:-1])[1]
        is_list = isinstance(parent, yaml.SequenceNode)
        if self._is_json:
            spellings = spellings[-1:]
        if operation["op"] == "add" and (is_list or all(key.value != path[-1] for key, _ in parent.value)):
            yield from self._adding(parent, path[-1], spellings)
            return
        key, node = self._entry(path)
        if isinstance(node, yaml.ScalarNode) and isinstance(operation.get("value"), str):
            with suppress(ValueError):
                yield self._touching_up(node, operation["value"])
        start = self._start(node) - 1 if key is node else self._after(key)
        for spelt in spellings:
            spelt = _indented(spelt, key.start_mark.column)
            yield self._with(start + 1, self._end(node), spelt[1:]) if key is node else self._over(start, node, spelt)

    def _over(self, start: int, node: yaml.Node, spelt: str) -> str:
        """A comment after a value of one line moves up to its key, where the new value has several."""
        end = self._end(node)
        comment = re.match(r" +#.*", self._text[end:]) if "\n" in spelt else None
        if comment is None:
            return self._with(start, end, spelt)
        return self._with(start, end + comment.end(), spelt.replace("\n", comment[0] + "\n", 1))

    def _adding(self, parent: Json, name: str, spellings: list[str]) -> Iterator[str]:
        is_list, items = isinstance(parent, yaml.SequenceNode), parent.value
        index = len(items) if name == "-" or not is_list else int(name)
        previous = (items[index - 1] if is_list else items[-1][1]) if index else None
        heads = [""] if is_list else [f"{each}:" for each in self._keys(name)]
        column = parent.start_mark.column
        for entry in (head + spelt for head in heads for spelt in spellings):
            if parent.flow_style:
                at = self._end(previous) if previous else self._start(parent) + 1
                yield self._with(at, at, f", {entry.strip()}" if previous else entry.strip() + ", " * bool(items))
                continue
            entry = _indented(f"- {entry.lstrip()}" if is_list else entry, column)
            if previous:
                at = (self._text + "\n").index("\n", self._end(previous))
                yield self._with(at, at, f"\n{' ' * column}{entry}")
            else:
                yield self._with(self._start(parent), self._start(parent), f"{entry}\n{' ' * column}")

    def _touching_up(self, node: yaml.ScalarNode, new: str) -> str:
        """Changes only the words that differ, so that quotes, folding and the lines around them stay."""
        at = self._text.index("\n", self._start(node)) if node.style in ("|", ">") else self._start(node)
        at += node.style in ("'", '"')
        old_words, new_words, spans = _TOKEN.findall(node.value), _TOKEN.findall(new), []
        for word in old_words:
            start = at if word.isspace() else self._text.index(word, at, self._end(node))
            at = start if word.isspace() else start + len(word)
            spans.append((start, at))
        edits = []
        for kind, first, last, left, right in SequenceMatcher(None, old_words, new_words).get_opcodes():
            if kind != "equal":
                start = spans[first][0] if first < len(spans) else at
                end = spans[last - 1][1] if last > first else start
                edits.append(Edit(start, end, "".join(new_words[left:right])))
        return edited(self._text, edits)

    def _entry(self, path: list[str]) -> tuple[Json, Json]:
        """The key and the value. An item is its own key."""
        key = node = self._root
        for part in path:
            if isinstance(node, yaml.SequenceNode):
                key = node = node.value[int(part)]
            else:
                key, node = {each[0].value: each for each in reversed(node.value)}[part]
        return key, node

    def _keys(self, name: str) -> list[str]:
        return [encode(name).decode()] if self._is_json else [name, encode(name).decode()]

    def _start(self, node: Json) -> int:
        return int(self._lines[node.start_mark.line] + node.start_mark.column)

    def _end(self, node: Json) -> int:
        """The parser ends a block after the comments and blank lines below it."""
        if isinstance(node, yaml.CollectionNode) and not node.flow_style:
            return self._end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
        return len(self._text[: self._lines[node.end_mark.line] + node.end_mark.column].rstrip())

    def _after(self, key: Json) -> int:
        return self._text.index(":", self._end(key)) + 1

    def _with(self, start: int, end: int, text: str) -> str:
        return edited(self._text, [Edit(start, end, text)])


def _indented(text: str, column: int) -> str:
    first, newline, rest = text.partition("\n")
    return first + newline + indent(rest, " " * column)
