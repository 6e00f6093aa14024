"""A digest of what an operation is and what it reads, by which a later run knows that it may keep it."""

from collections.abc import Hashable, Iterable
from hashlib import sha256

from flowtool.engine.scope import Outcome, Ref
from flowtool.language.compiling.references import STEP_FIELDS
from flowtool.language.template import Template
from flowtool.runtime.execution.view import View
from flowtool.runtime.outputs.artifacts import INLINE_BYTES
from flowtool.values import Json, encode


class Fingerprints:
    def __init__(self) -> None:
        self._large: dict[Hashable, bytes] = {}

    def of(self, definition: bytes, templates: Iterable[Template], view: View) -> str:
        parts = [definition, *self._whereabouts(view)]
        for template in templates:
            parts.append(template.digest)
            for reference in template.references:
                parts += self._read(reference, view)
        return sha256(encode([_portable(part, view) for part in parts])).hexdigest()[:24]

    def _whereabouts(self, view: View) -> list[bytes]:
        """The items, round and call that it is in, read or not: a step may act on what its siblings made of them."""
        scope = view.scope
        names = [name for name, each in scope.variables.items() if isinstance(each, Ref)]
        names += ["index"] if "previous" in scope.variables else []
        parts = [part for name in names for part in self._read((name,), view)]
        return parts + self._read(("inputs",), view) if scope.frame.caller else parts

    def _read(self, reference: tuple[str, ...], view: View) -> list[bytes]:
        name, scope = reference[0], view.scope
        if name in scope.variables:
            if isinstance(variable := scope.variables[name], Ref) and variable.index is None:
                return _identity(Outcome("succeeded", variable.key), False, view)
            key = (variable.key, variable.index) if isinstance(variable, Ref) else None
            return [self._content(key, view[name], view) if key else encode(view[name], order="sorted")]
        if name in ("inputs", "state"):
            value = view[name].get(reference[1]) if reference[1:] else view[name]
            return [self._content((scope.frame.inputs, *reference[:2]), value, view)]
        if name == "run":
            return [] if reference[1:] == ("dir",) else [view.facts.run_id.encode()]
        if name != "steps":
            return []
        with_fields = not reference[2:] or reference[2] not in STEP_FIELDS
        step_ids = reference[1:2] or sorted(scope.ended_steps())
        return [part for each in step_ids for part in _identity(scope.outcome(each), with_fields, view)]

    def _content(self, key: Hashable, value: Json, view: View) -> bytes:
        """A large input or item is digested once, and not by each step and inner item that it is in scope for."""
        if (key, view.masked) not in self._large:
            if len(content := encode(value, order="sorted")) <= INLINE_BYTES:
                return content
            self._large[key, view.masked] = sha256(_portable(content, view)).digest()
        return self._large[key, view.masked]


def _portable(content: bytes, view: View) -> bytes:
    """Without the run's folder, as a run that reuses this one has its own."""
    return content.replace(f"/runs/{view.facts.run_id}/".encode(), b"")


def _identity(outcome: Outcome, with_fields: bool, view: View) -> list[bytes]:
    outputs, key = view.facts.outputs, outcome.output
    parts = [encode([outcome.status, outcome.error and outcome.error.message])]
    if key and (output := outputs.of(key)):
        parts.append(encode([output.format, output.separator, output.skip_lines, output.skip_footer, output.encoding]))
        blobs = (output.data, output.body, output.fields if with_fields else None)
        parts += [outputs.digest(blob, view.quick) for blob in blobs]
    return parts
