"""Says what was meant by a name, an input or a step that an expression reads and that is not there."""

import re
from collections.abc import Collection, Iterator, Mapping

from flowtool.language.cel.tree import Node, Path, children, path_of
from flowtool.language.check.findings import Findings
from flowtool.language.check.words import NAME_HINTS, NAMES
from flowtool.language.text.issues import choices
from flowtool.step.spelling import meant


def occurrences(findings: Findings, path: Path) -> Iterator[Node]:
    """The parts of the expression that read exactly this path."""
    pending = [findings.site.expression.tree]
    while pending:
        if path_of(node := pending.pop()) == path:
            yield node
        else:
            pending += reversed(children(node))


def report_member(findings: Findings, code: str, problem: str, path: Path, known: Collection[str]) -> None:
    """The last part of `path` is not one of the `known`."""
    source = findings.site.expression.source
    for node in occurrences(findings, path):
        word = findings.word(node)
        hyphenated = re.compile(r"[\w-]*").match(source, word.start)[0]  # type: ignore[index]
        if hyphenated in known and path[0] == "steps":
            continue  # the id itself is reported
        if hyphenated in known and source[word.start - 1] == ".":
            whole = Node(word.start - 1, word.start + len(hyphenated))
            message = f"`-` subtracts here: write `{path[0]}['{hyphenated}']`"
            findings.report(code, message, whole, f"['{hyphenated}']")
        else:
            fix = meant(path[-1], known)
            findings.report(code, f"{problem}. {choices(path[-1], known)}", word, fix if _is_name(fix) else None)


def report_name(
    findings: Findings,
    reference: Path,
    in_scope: Collection[str],
    item_name: str | None,
    members: Mapping[str, Collection[str]],
) -> None:
    """`members` gives the ids under `steps` and the names under `inputs`."""
    name = reference[0]
    fix, hint = _meaning(reference, in_scope, item_name, members)
    if re.search(rf"\bmap\(\s*\w+\s*,\s*{name}\s*,", findings.site.expression.source):
        fix, hint = None, "map() binds one variable: for two, write transformList(key, value, …)"
    for node in occurrences(findings, (name,)):
        findings.report("unknown_name", f"`{name}` is not in scope. {hint}", findings.word(node), fix)


def _meaning(
    reference: Path, in_scope: Collection[str], item_name: str | None, members: Mapping[str, Collection[str]]
) -> tuple[str | None, str]:
    name, owners = reference[0], [owner for owner, names in members.items() if reference[0] in names]
    if name == "item" and item_name:
        return item_name, f"`as` calls it `{item_name}`"
    if owners == ["inputs"]:
        return f"inputs.{name}", f"The input is `inputs.{name}`"
    if owners:
        is_certain = len(owners) == 1 and len(reference) > 1
        return f"steps.{name}" if is_certain else None, f"The step's output is `steps.{name}.data` or `.text`"
    if here := meant(name, in_scope, NAMES):
        is_certain = here not in members or len(reference) == 1 or reference[1] in members[here]
        return here if is_certain else None, f"Write `{here}`"
    if name in NAME_HINTS:
        return None, NAME_HINTS[name]
    return None, ("" if reference[1:] else f"Text needs quotes, as in '{name}'. ") + choices(name, in_scope)


def _is_name(word: str | None) -> bool:
    return word is not None and word.isidentifier()
