"""The text of `docs/reference.md`."""

from collections.abc import Iterable, Sequence

from flowtool.language.cel import FUNCTIONS
from flowtool.service.reference.entries import Key, StepType, file_keys, flattened, step_keys, step_types
from flowtool.values import as_text

_OPENING = """\
<!-- Written by scripts/reference. To change it, edit the docstrings of the classes and run that. -->

# Reference

Every key of a [file](#keys-of-a-file), of [any step](#keys-of-any-step) and of each [step type](#step-types), and
every [function](#functions). `flowtool catalog --name NAME` shows the same entries, with those of installed plug-ins.

A *duration* is a number of seconds, or text such as `30s` or `1h30m`. A *condition* or *expression* is
[CEL](expressions.md), with or without `${{ }}`. `a.b` is the key `b` in the map under `a`, or in
each map of its list.

`flowtool schema > workflow.schema.json` writes the keys as a JSON Schema. For completion in an editor with the YAML
language server, start a workflow with `# yaml-language-server: $schema=../workflow.schema.json`."""

_FUNCTIONS = """\
`size(x)` can also be written `x.size()`, as can any function with no dot in its name. An argument marked `?` is
optional, and one marked `…` can be repeated. [Expressions](expressions.md) has examples."""


def reference_page() -> str:
    types = [each for each in step_types() if not each.broken]
    parts = [
        _OPENING,
        "## Keys of a file",
        _keys_table(file_keys()),
        "## Keys of any step",
        _keys_table(step_keys()),
        "## Step types",
        ", ".join(f"[`{each.name}`](#{each.name})" for each in types),
        *(part for each in types for part in _type_section(each)),
        "## Functions",
        _FUNCTIONS,
        _table(["Function", "Gives"], [(f"`{f.signature}`", f.description) for _, f in sorted(FUNCTIONS.items())]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _type_section(kind: StepType) -> list[str]:
    added = [(f"`{path}`", key.type, key.description) for path, key in flattened(kind.adds)]
    secrets = ", ".join(f"`{key}`" for key in kind.secrets_in)
    return [
        f"### `{kind.name}`",
        kind.description,
        _keys_table(kind.keys),
        secrets and f"Secrets are allowed in {secrets}.",
        _table(["Adds to `steps.ID`", "Type", "Holds"], added),
    ]


def _keys_table(keys: list[Key]) -> str:
    rows = [(f"`{path}`", key.type, _default(key), key.description) for path, key in flattened(keys)]
    return _table(["Key", "Type", "Default", "Meaning"], rows)


def _default(key: Key) -> str:
    if key.required:
        return "required"
    return "" if key.default is None else f"`{as_text(key.default)}`"


def _table(headings: list[str], rows: Sequence[Iterable[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]]) if rows else ""
