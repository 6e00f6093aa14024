"""YAML 1.2 (and so JSON), read with the place and spelling of each value."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from math import isfinite
from operator import getitem

import yaml

from flowtool.language.text.issues import Invalid, Issue
from flowtool.values import Json, Location, as_text

_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,4000})|(?P<based>0o[0-7]{1,3000}|0x[0-9a-fA-F]{1,3000})"
    r"|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"
)
_SURROGATE_PAIR = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)
_WORD = re.compile(r"\w+|\S")
_CORE_TAG = "tag:yaml.org,2002:"
# Each with how many lines above the parser's error it may stand.
_UNSEEN_CAUSES = (
    (re.compile(r" *\t"), 0, "this line has a tab in its indent: use plain spaces"),
    (re.compile(r"""[ -]*\xa0|[^'"#]*\w:\xa0"""), 1, "this line has a no-break space: use plain spaces"),
    (re.compile(r" *`(?=``)"), 0, "this line is a Markdown code fence: remove it"),
)
_JSON_COMMENT = (re.compile(r"\s*/(?=[/*])"), 2, "JSON has no comments: remove this line, or start it with `#`")
UNSEEN_PROBLEMS = frozenset(problem for _, _, problem in (*_UNSEEN_CAUSES, _JSON_COMMENT))


@dataclass
class Document:
    value: Json = None
    places: dict[Location, tuple[int, int]] = field(default_factory=dict)
    """Line and column of each entry's key, and of each item."""
    blocks: dict[Location, int] = field(default_factory=dict)
    """The first line of each `|` text, whose lines are the file's."""
    spellings: dict[Location, str] = field(default_factory=dict)
    """Numbers and booleans that JSON would spell another way, such as `1.10`."""
    starts: dict[Location, tuple[int, int, int]] = field(default_factory=dict)
    """Line and column of each text, and its last line."""
    plain_ends: dict[Location, tuple[int, int]] = field(default_factory=dict)
    """Line and column just after each value that has no quotes."""
    text: str = ""
    added: list[tuple[int, int]] = field(default_factory=list)
    """Line and column of each quote that is in `text` but not in the file."""

    def place(self, at: Location) -> tuple[int, int]:
        while at and at not in self.places:
            at = at[:-1]
        return self._in_file(*self.places.get(at, (1, 1)))

    def value_at(self, at: Location) -> Json:
        return reduce(getitem, at, self.value)

    def place_within(self, at: Location, offset: int) -> tuple[int, int]:
        """Of one character of a text. Quotes, escapes and folding shift it, so it is found by its word."""
        if at not in self.starts or not isinstance(value := self.value_at(at), str):
            return self.place(at)
        line, column, last_line = self.starts[at]
        source = "\n".join(self.text.split("\n", last_line)[line - 1 : last_line])
        word = _WORD.search(value, offset)
        if word is None:
            return self._in_file(line, column)
        position = column - 1
        for _ in range(value.count(word[0], 0, word.start()) + 1):
            if not (position := source.find(word[0], position) + 1):
                return self._in_file(line, column)
        before = source[: position - 1]
        return self._in_file(line + before.count("\n"), position - 1 - before.rfind("\n"))

    def _in_file(self, line: int, column: int) -> tuple[int, int]:
        return line, column - sum(each[0] == line and each[1] < column for each in self.added)


@dataclass(slots=True)
class _Node:
    event: yaml.NodeEvent
    children: list["_Node"]
    size: int
    count: int = 1
    height: int = 0
    built: Json = None
    """A list or map that is made already, in place of its children."""

    @property
    def place(self) -> tuple[int, int]:
        return _place(self.event.start_mark)


def load_yaml(
    text: str,
    *,
    max_size: float = float("inf"),
    max_nodes: float = float("inf"),
    max_depth: int = 100,
    issues: list[Issue] | None = None,
    with_places: bool = True,
) -> Document:
    """Read one document; the limits count aliases as expanded.

    Mistakes that leave the rest readable go to `issues` if it is given. Any other raises `Invalid`.
    """
    reader = _Reader(max_size, max_nodes, max_depth, with_places)
    if text.lstrip().startswith("{"):  # JSON writes an emoji as two escapes, which libyaml refuses
        text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[1]}"') if pair[1] else pair[0], text)
    reader.document.text = text
    try:
        reader.read(yaml.parse(text, yaml.CSafeLoader))
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml looks far ahead, and may meet its own limit first
            raise Invalid([Issue("too_deep", _too_deep(max_depth), (), *_place(error.problem_mark))]) from None
        if unseen := _unseen_cause(text, _place(error.problem_mark)[0]):
            raise Invalid([unseen]) from None
        context = f" ({error.context}, from line {_place(error.context_mark)[0]})" if error.context else ""
        problem = f"not valid YAML: {error.problem}{context}"
        raise Invalid([Issue("bad_yaml", problem, (), *_place(error.problem_mark))]) from None
    except (yaml.reader.ReaderError, UnicodeEncodeError) as error:
        position = error.position if isinstance(error, yaml.reader.ReaderError) else error.start
        line = text.encode(errors="replace").count(b"\n", 0, position) + 1
        raise Invalid([Issue("bad_yaml", f"not valid YAML: {error.reason}", line=line)]) from None
    if issues is not None:
        issues += reader.issues
    elif reader.issues:
        raise Invalid(reader.issues)
    return reader.document


def _unseen_cause(text: str, line: int) -> Issue | None:
    """What the parser's own words do not point to. It may stumble only some lines further down."""
    lines = text.split("\n", line)[:line]
    is_json = text.lstrip().startswith(("{", "/"))
    for pattern, reach, problem in (*_UNSEEN_CAUSES, _JSON_COMMENT) if is_json else _UNSEEN_CAUSES:
        for number in range(len(lines), max(len(lines) - reach - 1, 0), -1):
            if found := pattern.match(lines[number - 1]):
                return Issue("bad_yaml", problem, line=number, column=found.end())
    return None


class _Reader:
    """Builds from the parser's events, as its composer would recurse before any limit is tested."""

    def __init__(self, max_size: float, max_nodes: float, max_depth: int, with_places: bool) -> None:
        self.with_places = with_places
        self.max_size, self.max_nodes, self.max_depth = max_size, max_nodes, max_depth
        self.anchors: dict[str, _Node] = {}
        self.document = Document()
        self.issues: list[Issue] = []

    def read(self, events: Iterator[yaml.Event]) -> None:
        # A node takes ten times the room of its value, and is needed later only for a place or a merge.
        self.builds_early = not self.with_places and "<<" not in self.document.text
        roots = [self._compose(event, events, 0) for event in events if isinstance(event, yaml.NodeEvent)]
        roots = [root for root in roots if root.children or getattr(root.event, "value", True)]
        if len(roots) > 1:
            raise _refusal("bad_yaml", "a second YAML document starts here; a file holds one", roots[1].event)
        if roots:
            self.document.value = self._construct(roots[0], ())

    def _compose(self, event: yaml.NodeEvent, events: Iterator[yaml.Event], depth: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                problem = f"`*{event.anchor}` is an alias with no anchor before it; quote it if it is text"
                raise _refusal("bad_yaml", problem, event)
            return self._within_limits(self.anchors[event.anchor], depth, event)
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(event, [], len(event.value) + 1)
        else:
            node = self._within_limits(_Node(event, [], 1, height=1), depth, event)
            while isinstance(inner := next(events), yaml.NodeEvent):
                child = self._compose(inner, events, depth + 1)
                node.children.append(child)
                node.size += child.size
                node.count += child.count
                node.height = max(node.height, child.height + 1)
                self._within_limits(node, depth, inner)
            if self.builds_early and depth:
                node.built, node.children = self._construct(node, ()), []
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _within_limits(self, node: _Node, depth: int, event: yaml.Event) -> _Node:
        if depth + node.height > self.max_depth:
            raise _refusal("too_deep", _too_deep(self.max_depth), event)
        if node.size > self.max_size:
            raise _refusal("too_large", f"larger than {self.max_size:,} bytes once aliases expand", event)
        if node.count > self.max_nodes:
            raise _refusal("too_large", f"more than {self.max_nodes:,} values once aliases expand", event)
        return node

    def _construct(self, node: _Node, at: Location) -> Json:
        if node.built is not None:
            return node.built
        event = node.event
        tag = getattr(event, "tag", None)
        if tag and not tag.startswith(_CORE_TAG):
            problem = f"YAML reads `{tag}` as a tag: put quotes around a value that starts with `!`"
            self.issues.append(Issue("bad_yaml", problem, at, *node.place))
            if isinstance(event, yaml.ScalarEvent):
                return f"{tag} {event.value}".strip()
        if isinstance(event, yaml.ScalarEvent):
            return self._scalar(event, at)
        if isinstance(event, yaml.MappingStartEvent):
            return {name: self._entry(*pair, (*at, name)) for name, pair in self._pairs(node, at).items()}
        return [self._entry(child, child, (*at, index)) for index, child in enumerate(node.children)]

    def _entry(self, key: _Node, node: _Node, at: Location) -> Json:
        if self.with_places:
            self.document.places[at] = key.place
        return self._construct(node, at)

    def _pairs(self, node: _Node, at: Location) -> dict[str, tuple[_Node, _Node]]:
        own: dict[str, tuple[_Node, _Node]] = {}
        merged: dict[str, tuple[_Node, _Node]] = {}
        for key, value in zip(node.children[::2], node.children[1::2], strict=True):
            if not isinstance(key.event, yaml.ScalarEvent):
                problem = "a key must be text. An expression is written `${{ … }}`; quote a plain `{{ … }}`"
                self.issues.append(Issue("bad_yaml", problem, at, *key.place))
                continue
            name = key.event.value
            sources = value.children if isinstance(value.event, yaml.SequenceStartEvent) else [value]
            if name == "<<" and all(isinstance(each.event, yaml.MappingStartEvent) for each in sources):
                for source in sources:
                    merged = self._pairs(source, at) | merged
            elif name in own:
                problem = f"`{name}` is given twice; the first is on line {own[name][0].place[0]}"
                self.issues.append(Issue("repeated_key", problem, (*at, name), *key.place))
            else:
                own[name] = key, value
        return merged | own

    def _note_place(self, event: yaml.ScalarEvent, at: Location) -> None:
        start, end = _place(event.start_mark), _place(event.end_mark)
        start_of_text = (start[0] + 1, 1) if event.style in ("|", ">") else start
        self.document.starts[at] = (*start_of_text, end[0])
        if not event.style:
            self.document.plain_ends[at] = end
        if event.style == "|":
            self.document.blocks[at] = start[0] + 1

    def _scalar(self, event: yaml.ScalarEvent, at: Location) -> Json:
        text = event.value
        if self.with_places:
            self._note_place(event, at)
        if event.tag == _CORE_TAG + "str" or (event.style and not event.tag):
            return text
        if text in _WORDS:
            value = _WORDS[text]
        elif number := _NUMBER.fullmatch(text):
            value = int(text) if number["decimal"] else int(text, 0) if number["based"] else float(text)
            if isinstance(value, float) and not isfinite(value):  # such as the commit id 12e4567
                return text
        else:
            return text
        if value is not None and as_text(value) != text:
            self.document.spellings[at] = text
        return value


def _place(mark: Json) -> tuple[int, int]:
    return (mark.line + 1, mark.column + 1) if mark else (1, 1)


def _too_deep(most: int) -> str:
    return f"nested more than {most} levels deep"


def _refusal(code: str, message: str, event: yaml.Event) -> Invalid:
    return Invalid([Issue(code, message, (), *_place(event.start_mark))])
