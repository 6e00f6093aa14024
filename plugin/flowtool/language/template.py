"""Values with `${{ }}` in them, compiled once and filled in once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any, TypeAlias
from urllib.parse import quote

from flowtool.errors import FlowError
from flowtool.language.cel import Budget, Expression, ExpressionError, compile_expression
from flowtool.language.text.repairs import Edit
from flowtool.language.text.source import Reading
from flowtool.step import has_expression
from flowtool.step.keys import NULL_FOR_TEXT
from flowtool.step.pieces import Unclosed, split
from flowtool.values import Json, Location, as_text, encode

Render: TypeAlias = Callable[[Mapping[str, Any], Budget], Json]


@dataclass(frozen=True)
class Site:
    """An expression, and where it stands."""

    expression: Expression
    at: Location
    line: int
    in_text: bool = False
    variables: tuple[str, ...] = ()
    """Names that only this expression has, such as `page`."""
    takes_secrets: bool = False
    offset: int = 0
    """Where the expression starts in its text."""


@dataclass(frozen=True, eq=False)
class Template:
    render: Render
    sites: tuple[Site, ...]
    written: Json

    @cached_property
    def references(self) -> list[tuple[str, ...]]:
        return sorted({reference for site in self.sites for reference in site.expression.references})

    @cached_property
    def digest(self) -> bytes:
        return sha256(encode(self.written, order="sorted")).digest()

    @cached_property
    def names(self) -> set[str]:
        return {reference[0] for reference in self.references}

    @cached_property
    def varies(self) -> bool:
        """Whether another run could fill it in differently from the same data."""
        return any("now" in site.expression.calls for site in self.sites)


@dataclass
class TemplateCompiler:
    """Compiles one value. The three tables say what is special at or under a location."""

    reading: Reading
    secret_keys: set[Location] = field(default_factory=set)
    url_keys: set[Location] = field(default_factory=set)
    text_keys: set[Location] = field(default_factory=set)
    late_keys: Mapping[Location, tuple[str, ...]] = field(default_factory=dict)
    variables: tuple[str, ...] = ()
    sites: list[Site] = field(default_factory=list)

    def template(self, written: Json, at: Location) -> Template:
        render = self._compile(written, at)
        return Template(render, tuple(self.sites), written)

    def expression(self, written: Json, at: Location) -> Template:
        """For a key that always holds an expression, with or without `${{ }}`."""
        if not isinstance(written, str) or has_expression(written):
            return self.template(written, at)
        render = self._site(written, at, self.reading.line(at), 0, in_text=False)
        return Template(render, tuple(self.sites), written)

    def _compile(self, written: Json, at: Location) -> Render:
        if at in self.late_keys and written is not None:
            late = TemplateCompiler(self.reading, variables=self.late_keys[at]).expression(written, at)
            self.sites += late.sites
            return lambda scope, budget: late
        if isinstance(written, str) and "${{" in written:
            return self._text(written, at)
        if isinstance(written, dict):
            for key in filter(has_expression, written):
                problem = "an expression can't stand in a key; build the whole map with one expression"
                self.reading.report("bad_expression", problem, (*at, key))
            entries = [(key, self._compile(value, (*at, key))) for key, value in written.items()]
            return lambda scope, budget: {key: render(scope, budget) for key, render in entries}
        if isinstance(written, list):
            items = [self._compile(value, (*at, index)) for index, value in enumerate(written)]
            return lambda scope, budget: [render(scope, budget) for render in items]
        return lambda scope, budget: written

    def _text(self, text: str, at: Location) -> Render:
        try:
            pieces = list(split(text))
        except Unclosed as error:
            self.reading.report(error.code, error.message, at, offset=error.start)
            return lambda scope, budget: text
        padding = "" if at in self.text_keys else None
        solid = [piece for piece in pieces if piece.is_expression or piece.text.strip(padding)]
        alone = len(solid) == 1 and solid[0].is_expression
        parts: list[str | Render] = []
        lines_down = counted = 0
        for piece in solid if alone else pieces:
            if not piece.is_expression:
                parts.append(piece.text)
                continue
            lines_down, counted = lines_down + text.count("\n", counted, piece.start), piece.start
            line = self.reading.line(at, lines_down)
            render = self._site(piece.text, at, line, piece.start + len("${{"), in_text=not alone)
            if alone:
                return render
            keeps_slashes = self.sites and self.sites[-1].expression.call == "urlPath"
            escapes = at in self.url_keys and piece is not solid[0] and not keeps_slashes
            parts.append(_into_text(render, piece.text, line, escapes))
        return lambda scope, budget: "".join([part if isinstance(part, str) else part(scope, budget) for part in parts])

    def _site(self, source: str, at: Location, line: int, offset: int, *, in_text: bool) -> Render:
        offset, source = offset + len(source) - len(source.lstrip()), source.strip()
        try:
            expression = compile_expression(source)
        except ExpressionError as error:
            edit = None if error.fixed is None else Edit(offset, offset + len(source), error.fixed)
            self.reading.report(error.code, error.message, at, offset=offset + error.start, edit=edit)
            return lambda scope, budget: None
        takes_secrets = any(at[: len(key)] == key for key in self.secret_keys)
        self.sites.append(Site(expression, at, line, in_text, self.variables, takes_secrets, offset))
        evaluate = expression.evaluate

        def render(scope: Mapping[str, Any], budget: Budget) -> Json:
            try:
                return evaluate(scope, budget)
            except FlowError as error:
                raise _on_line(error, line) from None

        return render


def _into_text(render: Render, source: str, line: int, escapes: bool) -> Render:
    def text(scope: Mapping[str, Any], budget: Budget) -> str:
        value = render(scope, budget)
        if value is None:
            problem = f"`{source.strip()}` {NULL_FOR_TEXT}"
            raise _on_line(FlowError("null_in_text", problem), line)
        if not escapes:
            return as_text(value)
        # A bare `..` would climb the URL's path.
        return value.replace(".", "%2E") if value in (".", "..") else quote(as_text(value), safe="")

    return text


def _on_line(error: FlowError, line: int) -> FlowError:
    error.line = line
    return error
