"""The powers that a workflow's own steps need, worked out from its text."""

import re
from collections.abc import Iterator, Mapping

from flowtool.language.model import Action, Node, Workflow
from flowtool.step import COMPUTED
from flowtool.step.pieces import split
from flowtool.values import Json

OWN_OUTPUT = COMPUTED + "output"
"""As a path: a step's `path`, which a workflow may always read."""

IN_SCRATCH = COMPUTED + "scratch"
"""At the start of a path: `run.dir`."""

_FOLDERS = {"run.dir": IN_SCRATCH, "project.dir": "."}


def footprint(workflow: Workflow) -> Iterator[tuple[Node, str]]:
    """Paths are as written: only the runtime knows where they lead."""
    for node in workflow.nodes.values():
        for each in (node, node.judge, node.case_judge):  # a step's own powers cover its callees
            if each and isinstance(each.body, Action):
                for power in step_powers(each, each.body, workflow):
                    yield node, power


def step_powers(
    node: Node, action: Action, workflow: Workflow, keys: Mapping[str, Json] | None = None, env: Json = None
) -> list[str]:
    """As written, or else with the `keys` and the workflow's `env` that have been filled in."""
    if keys is None:
        keys, env = _sketch(action.keys.written), _sketch(workflow.env.written["env"])
    references = action.keys.references
    if action.kind.uses_env:
        own = keys.get("env", {})
        keys = {**keys, "env": env | own if isinstance(env, dict) and isinstance(own, dict) else COMPUTED}
        references = [*references, *workflow.env.references]
    powers = list(action.kind.powers(keys))
    destinations = [
        target or kind
        for kind, _, target in (power.partition(":") for power in powers)
        if kind not in ("read", "write")
    ]
    secrets = [reference[1] for reference in references if reference[0] == "secrets"]
    return powers + [f"secret:{name}@{each}" for name in secrets for each in destinations or [node.type]]


def _sketch(written: Json) -> Json:
    if isinstance(written, dict):
        return {key: _sketch(value) for key, value in written.items()}
    if isinstance(written, list):
        return list(map(_sketch, written))
    if not isinstance(written, str) or "${{" not in written:
        return written
    pieces = [piece for piece in split(written) if piece.text]
    first = pieces[0].text.strip() if pieces[0].is_expression else ""
    rest = "".join(COMPUTED if piece.is_expression else piece.text for piece in pieces[1:])
    if not rest.strip() and re.fullmatch(r"steps\.\w+\.path", first):
        return OWN_OUTPUT
    if first in _FOLDERS and (not rest or rest.startswith("/")):
        return _FOLDERS[first] + (rest or "/")
    return (COMPUTED if first else pieces[0].text) + rest
