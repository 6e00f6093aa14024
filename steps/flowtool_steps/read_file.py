"""The `read_file` step."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import ClassVar

from flowtool.step import (
    Context,
    Json,
    Outline,
    Problem,
    Step,
    Surroundings,
    Text,
    ToolServers,
    Words,
    as_text,
    has_expression,
)
from flowtool_steps.charsets import Encoding
from flowtool_steps.files import Source, path_problems

_FORMATS = {
    ".csv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".toml": "toml",
    ".tsv": "csv",
    ".xml": "xml",
    ".yaml": "yaml",
    ".yml": "yaml",
}


class ReadFile(Step):
    """Reads a file. JSON, JSON Lines, CSV, TSV, YAML, TOML and XML are parsed, going by the extension."""

    other_names = ("read", "file_read")
    other_keys: ClassVar[Words] = {"path": "file filename file_path"}

    path: Text
    """The file, absolute or relative to the project."""

    encoding: Encoding = "utf-8"
    """The encoding that the file was saved in."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        path = as_text(written.get("path"))
        format = _FORMATS.get(PurePath(path).suffix.lower())
        rows = {"type": "array", "items": {"type": "object", "additionalProperties": {"type": "string"}}}
        is_text = format is None and not has_expression(path)
        return Outline(rows if format == "csv" else None, is_text=is_text, only_reads=True)

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterator[Problem]:
        return path_problems(written, "path", surroundings)

    @classmethod
    async def is_idempotent(cls, keys: Mapping[str, Json], tools: ToolServers) -> bool:
        return True

    @classmethod
    def powers(cls, keys: Mapping[str, Json]) -> Iterable[str]:
        yield f"read:{keys['path']}"

    async def run(self, context: Context) -> None:
        with Source(context.resolve(self.path)) as source:
            context.output.encoding = self.encoding
            context.output.format = self._format()
            async for chunk in source:
                context.output.write(chunk)

    def imitate(self, context: Context) -> None:
        context.output.format = self._format()

    def _format(self) -> str | None:
        return _FORMATS.get(PurePath(self.path).suffix.lower())
