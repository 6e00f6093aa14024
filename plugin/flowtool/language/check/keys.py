"""Advice on a key, an id or a step type that is not ours: the word used here, and the repair."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, get_args

from flowtool.errors import FlowError
from flowtool.language.cel import compile_expression
from flowtool.language.check.words import KEY_HINTS, KEYS, VALUES
from flowtool.language.registry import step_type, type_names
from flowtool.language.template import Template
from flowtool.language.text.issues import choices
from flowtool.language.text.repairs import Patch, add, move, put, remove, rename, texts
from flowtool.step import Keys, Step
from flowtool.step.pieces import split
from flowtool.step.spelling import folded, meant, misspelling
from flowtool.values import Json, Location

_CONTROL_NAMES = {
    "branch": "if switch condition conditional choice",
    "group": "sequence sequential block foreach for each",
    "loop": "while repeat until",
    "stop": "exit return",
    "workflow": "subflow subworkflow child",
}
_TYPE_HINTS = {
    "parallel": "Steps run side by side when their `needs` allow it: give each `needs: []`, in a `group`",
    "fail": "Write a `stop` with an `error`",
    "assert": "Write a `stop` with `when` and `error`, or `verify` on the step itself",
}
_GO_ON = ("continueonerror", "ignoreerrors", "allowfailure", "continueonfail")
_LABELS = ("name", "id", "version", "namespace", "title", "runname")


class Advice(NamedTuple):
    text: str
    repair: Patch | None = None


def on_key(owner: Mapping[str, Json], at: Location, known: Collection[str], model: type[object] | None) -> Advice:
    """`at` is the unknown key in `owner`. `model` is given where `owner` is a step or the file."""
    key = str(at[-1])
    if advice := _on_idiom(owner, at, known):
        return advice
    own_words = model.other_keys if model and issubclass(model, Step) else {}
    if here := meant(key, known, own_words, KEYS):
        if here in owner:
            return Advice(f"Here that is `{here}`, which is given too")
        return Advice(f"Write `{here}`", [rename(at, here)])
    if isinstance(inner := owner[key], dict) and model and folded(key) in ("with", "config", "params", "parameters"):
        lifted = [move((*at, name), (*at[:-1], name)) for name in inner]
        is_free = not any(name in owner for name in inner)
        return Advice("A step's settings are keys of the step itself", [*lifted, remove(at)] if is_free else None)
    if hint := KEY_HINTS.get(folded(key)):
        return Advice(hint[0].upper() + hint[1:])
    return Advice(choices(key, known))


def _on_idiom(owner: Mapping[str, Json], at: Location, known: Collection[str]) -> Advice | None:
    """Keys whose value, too, is written another way here."""
    key, beside = str(at[-1]), at[:-1]
    word, value = folded(key), owner[key]

    def replaced(text: str, here: str, new: Json) -> Advice:
        return Advice(text, None if here in owner else [rename(at, here), put((*beside, here), new)])

    if word in _GO_ON and "on_error" in known and isinstance(value, bool):
        outcome = "continue" if value else "fail"
        return replaced(f"Write `on_error: {outcome}`", "on_error", outcome)
    if word == "timeoutminutes" and "timeout" in known and type(value) in (int, float):
        return replaced(f"Write `timeout: {value}m`", "timeout", f"{value}m")
    if word in ("retries", "maxretries") and type(value) is int:
        here = next((each for each in ("retry", "attempts") if each in known), None)
        return replaced(f"Write `{here}: {value + 1}`, the attempts in all", here, value + 1) if here else None
    if word in _LABELS and not beside:
        return Advice("A workflow is named by its file, and has no version: drop it", [remove(at)])
    if word == "name" and "id" in known:
        here = "title" if "id" in owner or not str(value).isidentifier() else "id"
        return Advice(f"Write `{here}`", None if here in owner else [rename(at, here)])
    if "cases" in known and "cases" not in owner and word in ("condition", "if", "then") and "then" in owner:
        return Advice("A branch has `cases`, each with `when` and `steps`, and `otherwise`", _as_case(owner, beside))
    return None


def _as_case(owner: Mapping[str, Json], at: Location) -> Patch | None:
    test = next((key for key in ("condition", "if", "when") if key in owner), None)
    case = (*at, "cases", 0)
    if test is None:
        return None
    return [add(case[:-1], [{}]), move((*at, test), (*case, "when")), move((*at, "then"), (*case, "steps"))]


def on_untyped_keys(own: Collection[str], common: Collection[str]) -> Iterator[tuple[str, str]]:
    """Without a type, most of a step's keys can't be judged. These are each a mistake for one that any step has."""
    for key in own:
        if (here := meant(key, common, KEYS)) in ("id", "type", "needs"):
            yield key, here


def on_value(value: Json, wanted: str, at: Location) -> Advice:
    """For a value of the wrong kind. `wanted` is in words, with any fixed choices between backticks."""
    if isinstance(value, str) and (here := meant(value, re.findall(r"`(.+?)`", wanted), VALUES)):
        return Advice(f"Write `{here}`", [put(at, here)])
    if at == ("inputs",) and isinstance(value, list):
        return Advice("It maps each name to a type or a schema, as in `inputs: {since: string}`", _by_name(value, at))
    if isinstance(value, dict) and "a list" in wanted and at[-1] in ("steps", "otherwise", "finally", "on_error"):
        return Advice("Start each step with `- id: …`")
    return Advice("")


def _by_name(inputs: list[Json], at: Location) -> Patch | None:
    declared = {}
    for each in inputs:
        schema = dict(each) if isinstance(each, dict) else {}
        name = schema.pop("name" if "name" in schema else "id", None)
        if not isinstance(name, str) or name in declared:
            return None
        declared[name] = schema
    return [put(at, declared)]


def on_type(written: Mapping[str, Json], at: Location) -> Advice | None:
    """For a step whose `type` is not installed."""
    word = folded(written["type"].rpartition(".")[2])
    types = dict(_types())
    others = {here: " ".join(kind.other_names) for here, kind in types.items() if issubclass(kind, Step)}
    here = meant(word, types, _CONTROL_NAMES, others)
    # `task` is one letter from `ask`, so a slip counts only if the step's keys bear it out.
    if here and (here != misspelling(word, types) or _required(types[here]) <= written.keys()):
        keys = [key for key, field in types[here].model_fields.items() if word in get_args(field.annotation)]
        implied = [key for key in keys if key not in written and types[here].model_fields[key].default != word]
        shown = ", ".join([f"`type: {here}`", *(f"`{key}: {word}`" for key in implied)])
        return Advice(f"Write {shown}", [put((*at, "type"), here), *(add((*at, key), word) for key in implied)])
    if word in _TYPE_HINTS:
        return Advice(_TYPE_HINTS[word])
    fitting = _fitting_types(written)
    return Advice(f"Its keys suit `{fitting[0]}`. There are: {', '.join(types)}") if len(fitting) == 1 else None


def on_missing_type(written: Collection[str], at: Location) -> Advice:
    if any(meant(key, ["type"], KEYS) for key in written):
        return Advice("")  # that key's own issue has the repair
    if len(fitting := _fitting_types(written)) == 1:
        return Advice(f"Add `type: {fitting[0]}`", [add((*at, "type"), fitting[0])])
    return Advice(f"There are: {', '.join(fitting or type_names())}")


def _fitting_types(keys: Collection[str]) -> list[str]:
    telling = set(keys) - {"name"}  # other tools give any step a `name`
    return [name for name, kind in _types() if set() < _required(kind) <= telling]


def _required(kind: type[Keys]) -> set[str]:
    return {field.alias or name for name, field in kind.model_fields.items() if field.is_required()}


def _types() -> Iterator[tuple[str, type[Keys]]]:
    for name in type_names():
        with suppress(FlowError):
            yield name, step_type(name)


def renamed_step(document: Json, at: Location, old: str) -> Patch | None:
    """Gives a step an id that is an identifier, wherever the file names it."""
    new = re.sub(r"[-. ]", "_", old)
    everything = list(texts(document))
    if new == old or not new.isidentifier() or any(text == new for where, text in everything if where[-1:] == ("id",)):
        return None
    reference = re.compile(rf"""\bsteps(?:\.{re.escape(old)}(?![\w-])|\[(['"]){re.escape(old)}\1\])""")
    patch = [put(at, new)]
    for where, text in everything:
        if text == old and any(meant(str(key), ["needs"], KEYS) for key in where[-2:]):
            patch.append(put(where, new))
        elif (changed := reference.sub(f"steps.{new}", text)) != text:
            patch.append(put(where, changed))
    return patch


def as_one_expression(text: str, template: Template, at: Location) -> Patch | None:
    """For `${{ a }} > 1`. An expression between quotes is text, so there it is not certain what was meant."""
    pieces = list(split(text))
    if any(piece.text.count(quote) % 2 for piece in pieces if not piece.is_expression for quote in "'\""):
        return None
    paths = {site.expression.source for site in template.sites if site.expression.path or site.expression.call}
    parts = [
        piece.text if not piece.is_expression else source if (source := piece.text.strip()) in paths else f"({source})"
        for piece in pieces
    ]
    try:
        return [put(at, compile_expression("".join(parts)).source)]
    except FlowError:
        return None
