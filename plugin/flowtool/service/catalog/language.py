"""The entries that are the same in every project: step types, keys and functions."""

from collections.abc import Iterator
from functools import cache

from msgspec import to_builtins

from flowtool.language.cel import FUNCTIONS
from flowtool.service.catalog.entry import Entry, parameters
from flowtool.service.reference.entries import Key, file_keys, flattened, step_keys, step_types

_EXPRESSIONS = {
    "syntax": "${{ CEL }} may stand in any value; alone, it keeps its type. Conditions and for_each need no braces."
    " x.f(y) is f(x, y). Null in text is an error: use default(x, '').",
    "scope": "inputs, steps, state, item and index (for_each), previous (loop), error (on_error, finally),"
    " page (paginate), secrets.NAME (only in the keys under a step type's secrets_in),"
    " run.id, run.dir, workflow.dir, project.dir",
    "step_fields": "steps.ID.data (the output, parsed), text, lines, path (a file of it), status, error, and what its"
    " type adds. After for_each, data lists the outputs, and failures lists {index, error}.",
}


@cache
def language_entries() -> list[Entry]:
    return [*_step_types(), *_topics(), *_keys(), *_functions()]


def _step_types() -> Iterator[Entry]:
    for each in step_types():
        keys = parameters((key.name, key.required) for key in each.keys)
        yield Entry(
            "step", each.name, each.description, {"keys": keys}, _words(each.keys + each.adds), to_builtins(each)
        )


def _topics() -> Iterator[Entry]:
    keys = {"file": to_builtins(file_keys()), "any_step": to_builtins(step_keys())}
    yield Entry("topic", "keys", "The keys of a workflow file, and those that any step takes.", {}, "YAML syntax", keys)
    yield Entry(
        "topic",
        "expressions",
        "How to write CEL expressions: syntax, variables in scope, secrets, and the fields of a step's output.",
        words=" ".join(_EXPRESSIONS.values()),
        detail=_EXPRESSIONS | {"functions": " ".join(FUNCTIONS)},
    )
    signatures = {"functions": [each.signature for each in FUNCTIONS.values()]}
    yield Entry("topic", "functions", "The signature of each CEL function.", detail=signatures)


def _keys() -> Iterator[Entry]:
    """A key that both a step and a file have, such as `timeout`, is one entry."""
    uses: dict[str, dict[str, list[Key]]] = {}
    for owner, keys in (("any_step", step_keys()), ("file", file_keys())):
        for key in keys:
            uses.setdefault(key.name, {})[owner] = [key]
    for name, meanings in uses.items():
        keys = [key for [key] in meanings.values()]
        yield Entry("key", name, keys[0].description, {"of": ", ".join(meanings)}, _words(keys), to_builtins(meanings))


def _functions() -> Iterator[Entry]:
    for each in FUNCTIONS.values():
        usage = {"signature": each.signature}
        yield Entry("function", each.name, each.description, usage, each.signature.partition("(")[2], usage)


def _words(keys: list[Key]) -> str:
    return " ".join(f"{key.name} {key.description}" for _, key in flattened(keys))
