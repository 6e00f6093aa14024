"""The `read_file` step."""

from collections.abc import Mapping
from pathlib import PurePath

from flowtool.step import Context, Json, Step, Text, ToolServers
from flowtool_steps.charsets import Encoding
from flowtool_steps.files import Source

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

    path: Text
    """The file, absolute or relative to the project."""

    encoding: Encoding = "utf-8"
    """The encoding that the file was saved in."""

    @classmethod
    async def is_idempotent(cls, keys: Mapping[str, Json], tools: ToolServers) -> bool:
        return True

    async def run(self, context: Context) -> None:
        with Source(context.resolve(self.path)) as source:
            context.output.encoding = self.encoding
            context.output.format = _FORMATS.get(PurePath(self.path).suffix.lower())
            async for chunk in source:
                context.output.write(chunk)
