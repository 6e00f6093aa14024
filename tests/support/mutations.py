"""Ways to make one mistake in a workflow. Each takes a fresh copy of the document and one place in it."""

import re
from copy import deepcopy
from difflib import SequenceMatcher
from functools import reduce
from operator import getitem
from typing import NamedTuple

import yaml

CONDITIONS = ("when", "until", "check", "for_each")
BLOCKS = ("steps", "finally", "otherwise", "on_error")
MUTATORS = {}


class Mutant(NamedTuple):
    kind: str
    text: str
    lines: set
    """Where the mistake is: the changed lines or, for what was dropped, the line of its owner."""


class Place(NamedTuple):
    document: dict
    at: tuple
    random: object

    @property
    def owner(self):
        return reduce(getitem, self.at[:-1], self.document)

    @property
    def key(self):
        return self.at[-1]

    @property
    def value(self):
        return self.owner[self.key]

    @property
    def in_step(self):
        return len(self.at) > 2 and self.at[-3] in BLOCKS and isinstance(self.at[-2], int)

    @property
    def in_input(self):
        return len(self.at) == 3 and self.at[0] == "inputs"

    @property
    def in_args(self):
        return self.at[-2:-1] == ("args",) and isinstance(self.key, str)

    @property
    def holds_expression(self):
        return isinstance(self.value, str) and ("${{" in self.value or self.key in CONDITIONS)

    def set(self, value):
        self.owner[self.key] = value

    def rename(self, key):
        owner = self.owner
        entries = [(key if each == self.key else each, value) for each, value in owner.items()]
        owner.clear()
        owner.update(entries)

    def drop(self):
        del self.owner[self.key]

    def slip(self, word):
        position = self.random.randrange(len(word) - 1)
        start, (one, two), end = word[:position], word[position : position + 2], word[position + 2 :]
        return start + self.random.choice([two + one, one + one + two, one, one + "q"]) + end


class _Dumper(yaml.CSafeDumper):
    def represent_str(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def dump(document):
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=10_000, allow_unicode=True)


def locations(value, at=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*at, key)
        yield from locations(inner, (*at, key))


def mutator(kind, applies, change):
    MUTATORS[kind] = applies, change


def renaming(kind, ours, theirs):
    mutator(kind, lambda p: p.key == ours and (p.in_step or len(p.at) == 1), lambda p: p.rename(theirs))


def rewriting(kind, pattern, replacement):
    """Changes one match in an expression. `replacement` is a template, or a function of the place and match."""

    def matches(place):
        spans = [each.span() for each in re.finditer(r"(?s)\$\{\{.*?\}\}", place.value)] or [(0, len(place.value))]
        found = re.finditer(pattern, place.value)
        return [each for each in found if any(start <= each.start() < end for start, end in spans)]

    def change(place):
        found = place.random.choice(matches(place))
        new = replacement(place, found) if callable(replacement) else found.expand(replacement)
        place.set(place.value[: found.start()] + new + place.value[found.end() :])

    mutator(kind, lambda p: p.holds_expression and matches(p), change)


def slipped(place, found):
    return found[1] + place.slip(found[2])


def step_key(*keys):
    return lambda p: p.in_step and p.key in keys


mutator("misspelt step key", lambda p: p.in_step and len(p.key) > 2, lambda p: p.rename(p.slip(p.key)))
mutator("misspelt top key", lambda p: len(p.at) == 1, lambda p: p.rename(p.slip(p.key)))
mutator("misspelt schema key", lambda p: p.in_input, lambda p: p.rename(p.slip(p.key)))
mutator("misspelt schema type", lambda p: p.in_input and p.key == "type", lambda p: p.set(p.slip(p.value)))
mutator("misspelt step type", step_key("type"), lambda p: p.set(p.slip(p.value)))
mutator("another tool's type", step_key("type"), lambda p: p.set(p.random.choice(["task", "action", "job"])))
mutator("dropped id", step_key("id"), Place.drop)
mutator("dropped type", step_key("type"), Place.drop)
mutator("dropped required key", step_key("run", "value", "url", "message", "tool", "path", "glob"), Place.drop)
mutator("id with a hyphen", step_key("id"), lambda p: p.set(f"my-{p.value}"))
mutator(
    "repeated id",
    lambda p: p.in_step and p.key == "id" and p.at[:2] != ("steps", 0),
    lambda p: p.set(p.document["steps"][0]["id"]),
)
mutator("unknown need", step_key("id"), lambda p: p.owner.update(needs=["setup"]))
mutator("bad duration", step_key("id"), lambda p: p.owner.update(timeout=p.random.choice(["soon", "5 mins", -1])))
mutator("key of another type", step_key("id"), lambda p: p.owner.update({"glob" if "url" in p.owner else "url": "x"}))
mutator(
    "`as` alone", lambda p: step_key("id")(p) and "for_each" not in p.owner, lambda p: p.owner.update({"as": "row"})
)
mutator("default of the wrong type", lambda p: p.in_input and p.key == "default", lambda p: p.set({"a": 1}))
mutator(
    "secret in a result",
    lambda p: p.at[0] == "result" and p.holds_expression,
    lambda p: p.set("${{ secrets.API_TOKEN }}"),
)
mutator(
    "cycle",
    lambda p: p.at == ("steps", 0, "id") and p.owner["id"] in dump(p.document["steps"][1:2]),
    lambda p: p.owner.update(when=f"steps.{p.document['steps'][1]['id']}.status == 'succeeded'"),
)
mutator(
    "expression in source",
    lambda p: p.in_step and p.key == "run" and isinstance(p.value, list) and "${{" in str(p.value),
    lambda p: p.set(" ".join(map(str, p.value))),
)
mutator(
    "condition that is text",
    lambda p: len(p.at) == 3 and step_key("id")(p) and p.at[:2] != ("steps", 0) and "when" not in p.owner,
    lambda p: p.owner.update(when=f"steps.{p.document['steps'][0]['id']}.text"),
)
mutator(
    "status as a number",
    lambda p: len(p.at) == 3 and step_key("id")(p) and p.at[:2] != ("steps", 0) and "when" not in p.owner,
    lambda p: p.owner.update(when=f"steps.{p.document['steps'][0]['id']}.status == 0"),
)
mutator(
    "for_each over text",
    lambda p: step_key("for_each")(p) and ".data" in str(p.value),
    lambda p: p.set(re.search(r"steps\.\w+", p.value)[0] + ".text"),
)
mutator("misspelt tool", step_key("tool"), lambda p: p.set(p.value.replace(p.value[-4:], p.slip(p.value[-4:]))))
mutator("misspelt server", step_key("tool"), lambda p: p.set("x" + p.value))
mutator("misspelt argument", lambda p: p.in_args, lambda p: p.rename(p.slip(p.key)))
mutator("dropped argument", lambda p: p.in_args and p.key in ("repo_path", "branch_type"), Place.drop)
mutator("argument of the wrong type", lambda p: p.in_args and p.key in ("repo_path", "max_count"), lambda p: p.set([1]))
mutator(
    "Jinja braces",
    lambda p: p.holds_expression and re.search(r"\$\{\{ (steps|inputs)\.[\w.]+ \}\}", p.value),
    lambda p: p.set(re.sub(r"\$(\{\{ (steps|inputs)\.[\w.]+ \}\})", r"\1", p.value, count=1)),
)
mutator("unclosed expression", lambda p: p.holds_expression and p.value.endswith(" }}"), lambda p: p.set(p.value[:-1]))
renaming("`if`", "when", "if")
renaming("`depends_on`", "needs", "depends_on")
renaming("`foreach`", "for_each", "foreach")
renaming("`command`", "run", "command")
renaming("`with`", "args", "with")
renaming("`outputs`", "result", "outputs")
renaming("`tasks`", "steps", "tasks")
rewriting("misspelt step", r"\b(steps\.)(\w{2,})", slipped)
rewriting("misspelt input", r"\b(inputs\.)(\w{2,})", slipped)
rewriting("misspelt step field", r"\b(steps\.\w+\.)(\w{2,})", slipped)
rewriting("misspelt data field", r"\b(steps\.\w+\.data\.|item\.)(\w{2,})\b(?!\()", slipped)
rewriting("misspelt function", r"()\b(size|map|filter|split|default|truncate|groupBy)(?=\()", slipped)
rewriting("`.output`", r"\b(steps\.\w+)\.data\b", r"\1.output")
rewriting("`.stdout`", r"\b(steps\.\w+)\.text\b", r"\1.stdout")
rewriting("bare step", r"\bsteps\.(?=\w)", "")
rewriting("`env.`", r"\binputs\.(?=\w)", "env.")
rewriting("`len`", r"\bsize\(", "len(")
rewriting("`.length`", r"\bsize\((steps\.\w+\.(?:lines|failures|data))\)", r"\1.length")
rewriting("`=`", r" == ", " = ")
rewriting("dropped bracket", r"\)(?= \}\})", "")
rewriting("`||` as a fallback", r"(?<=\$\{\{ )(inputs\.\w+)(?= \}\})", r"\1 || 'none'")
rewriting("list function on text", r"\b(steps\.\w+)\.(?:data|lines)(?=\.(?:map|filter|groupBy)\()", r"\1.text")


def unquoted(text, random):
    lines = text.split("\n")
    quoted = [number for number, line in enumerate(lines) if re.search(r"(:|-) '.*\$\{\{.*: .*'$", line)]
    for number in random.sample(quoted, min(2, len(quoted))):
        line = re.sub(r" '(.*)'$", lambda found: " " + found[1].replace("''", "'"), lines[number], count=1)
        yield Mutant("lost quotes", "\n".join([*lines[:number], line, *lines[number + 1 :]]), {number + 1})


def mutants(document, random, each):
    """Up to `each` of every kind."""
    original, everywhere = dump(document), list(locations(document))
    yield from unquoted(original, random)
    for kind, (applies, change) in MUTATORS.items():
        fitting = [at for at in everywhere if applies(Place(document, at, random))]
        for at in random.sample(fitting, min(each, len(fitting))):
            place = Place(deepcopy(document), at, random)
            change(place)
            if (text := dump(place.document)) != original:
                dropped = change is Place.drop
                yield Mutant(kind, text, {_line_of(text, at[:-1])} if dropped else _changed_lines(original, text))


def _changed_lines(old, new):
    changes = SequenceMatcher(None, old.split("\n"), new.split("\n"), autojunk=False).get_opcodes()
    return {number + 1 for tag, _, _, start, end in changes if tag != "equal" for number in range(start, end)}


def _line_of(text, at):
    node = named = yaml.compose(text, yaml.CSafeLoader)
    for part in at:
        named, node = (
            (node.value[part],) * 2
            if isinstance(part, int)
            else next(pair for pair in node.value if pair[0].value == part)
        )
    return named.start_mark.line + 1
