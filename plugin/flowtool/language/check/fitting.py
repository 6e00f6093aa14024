"""Whether a value, as written, can fit a schema once its expressions are filled in."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from flowtool.language.check.shapes import Shape, of_schema
from flowtool.language.inputs import Inputs
from flowtool.language.schemas import Schema, respell, shorten
from flowtool.language.text.issues import choices, dotted
from flowtool.language.text.repairs import put, rename
from flowtool.language.text.source import Reading
from flowtool.step import has_expression
from flowtool.step.spelling import meant, misspelling
from flowtool.values import Json, Location

# What these demand depends on values that may not be known yet, or is not demanded by every server.
_UNSURE_KEYWORDS = {"then", "else", "dependentSchemas", "format"}


@dataclass(frozen=True)
class Fitting:
    reading: Reading
    owner: str
    """Whose schema it is, for messages."""
    shape_of: Callable[[Json, Location], Shape]

    def check_inputs(self, written: Json, at: Location, inputs: Inputs, *, is_complete: bool = True) -> None:
        if isinstance(written, dict):
            self._check_names(written, at, inputs, "input")
            if is_complete:
                self._check_required(written, at, [name for name, each in inputs.items() if each.required], "input")
            given = {name: value for name, value in written.items() if name in inputs and value is not None}
            self._check_values(given, at, inputs.json_schema())

    def check_key(self, step: Mapping[str, Json], at: Location, key: str, schema: Json) -> None:
        """A key that a step type passes on, with numbers as text where text is wanted."""
        at = (*at, key)
        if Schema(schema).defect() or not isinstance(schema, dict):
            return
        written = respell(step.get(key, {}), schema, at, self.reading.spellings)
        if isinstance(written, dict) and (shape := of_schema(schema)).is_a("map"):
            noun = "argument" if key == "args" else "field"
            if shape.others != "any":
                self._check_names(written, at, shape.fields, noun, allows_others=shape.others != "none")
            self._check_required(written, at, schema.get("required", ()), noun)
            written = {name: value for name, value in written.items() if value is not None}
        self._check_values(written, at, schema, numbers_become_text=True)

    def check_result(self, written: Json, at: Location, schema: Json) -> None:
        if isinstance(written, dict) and isinstance(schema, dict) and (shape := of_schema(schema)).is_a("map"):
            if shape.others == "none":
                self._check_names(written, at, shape.fields, "field")
            self._check_required(written, at, schema.get("required", ()), "field")
        self._check_values(written, at, schema)

    def _check_names(
        self, written: Collection[str], at: Location, known: Collection[str], noun: str, allows_others: bool = False
    ) -> None:
        """A server may ignore what it does not list, and so act without `dry_run` on being given `dry_rn`."""
        absent = [name for name in known if name not in written]
        for name in (name for name in written if name not in known):
            here = misspelling(name, absent)
            message = f"{self.owner} {'lists' if allows_others else 'has'} no {noun} `{name}`. {choices(name, known)}"
            if allows_others and here:
                message += f". If `{name}` is meant, also write `{here}: null`"
            repair = [rename((*at, name), here)] if here else None
            self.reading.report(
                f"unknown_{noun}", message, (*at, name), repair=repair, warning=allows_others and not here
            )

    def _check_required(self, written: Collection[str], at: Location, required: Collection[str], noun: str) -> None:
        for name in required:
            if name not in written:
                self.reading.report("missing_key", f"{self.owner} needs the {noun} `{name}`", (*at, name))

    def _check_values(self, written: Json, at: Location, schema: Json, numbers_become_text: bool = False) -> None:
        for error in Schema(schema).errors(written):
            keyword, where = error.schema_path[-1:], (*at, *error.instance_path)
            about_names = keyword in (["required"], ["additionalProperties"])
            if _UNSURE_KEYWORDS.intersection(error.schema_path) or (about_names and where == at):
                continue
            if about_names or not _is_computed(error.instance, keyword):
                options = getattr(error.kind, "options", ())
                texts = [each for each in options if isinstance(each, str)]
                here = meant(error.instance, texts) if isinstance(error.instance, str) else None
                message = f"`{dotted(where[len(at) - 1 :])}` does not fit {self.owner}: {shorten(error.message)}"
                self.reading.report("bad_value", message, where, repair=[put(where, here)] if here else None)
        self._check_kinds(written, at, of_schema(schema), numbers_become_text)

    def _check_kinds(self, written: Json, at: Location, wanted: Shape, numbers_become_text: bool) -> None:
        if isinstance(written, dict):
            for name, inner in written.items():
                if part := wanted.fields.get(name, wanted.rest):
                    self._check_kinds(inner, (*at, name), part, numbers_become_text)
        elif isinstance(written, list) and wanted.item:
            for index, inner in enumerate(written):
                self._check_kinds(inner, (*at, index), wanted.item, numbers_become_text)
        elif isinstance(written, str) and has_expression(written) and wanted.kinds:
            also = ("number", "bool") if numbers_become_text and "string" in wanted.kinds else ()
            if not (shape := self.shape_of(written, at)).may_be(*wanted.kinds, *also):
                self.reading.report("wrong_type", f"{self.owner} wants {wanted} for `{at[-1]}`, not {shape}", at)


def _is_computed(value: Json, keyword: list[str | int]) -> bool:
    """A list or a map is one whatever its expressions give."""
    return "${{" in repr(value) and (isinstance(value, str) or keyword != ["type"])
