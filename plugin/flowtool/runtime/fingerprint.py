"""A digest of what an operation is and what it reads, by which a later run knows that it may keep it."""

from collections.abc import Iterable
from hashlib import sha256

from flowtool.engine.scope import Outcome
from flowtool.language.references import STEP_FIELDS
from flowtool.language.template import Template
from flowtool.runtime.view import View
from flowtool.values import encode


class Fingerprints:
    def __init__(self) -> None:
        self._inputs: dict[tuple[str, ...], bytes] = {}

    def of(self, definition: bytes, templates: Iterable[Template], view: View) -> str:
        parts = [definition]
        for template in templates:
            parts.append(template.digest)
            for reference in template.references:
                parts += self._read(reference, view)
        return sha256(encode(parts)).hexdigest()[:24]

    def _read(self, reference: tuple[str, ...], view: View) -> list[bytes]:
        name, scope = reference[0], view.scope
        if name in scope.variables:
            return [encode(view[name], order="sorted")]
        if name in ("inputs", "state"):
            key = (scope.frame.inputs, *reference[:2])
            if key not in self._inputs:
                value = view[name].get(reference[1]) if reference[1:] else view[name]
                self._inputs[key] = sha256(encode(value, order="sorted")).digest()
            return [self._inputs[key]]
        if name != "steps":
            return []
        with_fields = not reference[2:] or reference[2] not in STEP_FIELDS
        step_ids = reference[1:2] or sorted(scope.ended_steps())
        return [part for each in step_ids for part in _identity(scope.outcome(each), with_fields, view)]


def _identity(outcome: Outcome, with_fields: bool, view: View) -> list[bytes]:
    outputs, key = view.facts.outputs, outcome.output
    parts = [encode([outcome.status, outcome.error and outcome.error.message])]
    if key and (output := outputs.of(key)):
        parts.append(encode([output.format, output.separator, output.skip_lines, output.encoding]))
        blobs = {"data": output.data, "body": output.body, "fields": output.fields if with_fields else None}
        parts += [outputs.digest(key, part, blob, view.quick) for part, blob in blobs.items()]
    return parts
