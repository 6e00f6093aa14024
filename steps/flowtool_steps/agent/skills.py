"""Folders with a SKILL.md. An agent sees each one's description, and loads the rest when it needs it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import yaml

from flowtool.step import Context, StepError, clip, listing
from flowtool_steps.agent.toolbox import Tool, own_tool
from flowtool_steps.files import file_errors, require_regular

_MAIN = "SKILL.md"
_FILE_BYTES = 64 * 1024
_FRONT_MATTER = re.compile(r"---\r?\n(.*?)\r?\n---", re.DOTALL)


class _Skill(NamedTuple):
    folder: Path
    description: str


def skill_tool(context: Context, paths: Sequence[str]) -> Tool:
    skills: dict[str, _Skill] = {}
    for folder in (each for path in paths for each in _folders(context, path)):
        name, description = _heading(_read(context, folder / _MAIN), folder)
        if skills.setdefault(name, _Skill(folder, description)).folder != folder:
            raise StepError("bad_skill", f"{folder} and {skills[name].folder} are both the skill `{name}`")

    async def load(name: str, file: str = _MAIN) -> str:
        if name not in skills:
            raise StepError("bad_skill", f"there is no skill `{clip(name, 80)}`. There are: {listing(skills)}")
        folder = skills[name].folder
        if not (path := context.resolve(str(folder / file))).is_relative_to(folder):
            raise StepError("path_denied", f"{file} is not in the skill's folder")
        text = _read(context, path)
        if file != _MAIN:
            return text
        others = (each.relative_to(folder) for each in islice(folder.rglob("*"), 500) if each.is_file())
        return f"{text}\n\nThe skill's folder is {folder}, with: {listing(sorted(others), 50)}"

    catalog = "".join(f"\n- {name}: {skill.description}" for name, skill in skills.items())
    description = f"Gives a skill's instructions. Load one before you do what it is for. The skills:{catalog}"
    return own_tool("load_skill", description, load, "name", file="Another file of the skill, from its folder")


def _folders(context: Context, path: str) -> list[Path]:
    folder = context.resolve(path)
    found = [folder / _MAIN] if (folder / _MAIN).exists() else sorted(folder.glob(f"*/{_MAIN}"))
    if not found:
        raise StepError("bad_skill", f"there is no {_MAIN} in the folder {path}, or in any folder just below it")
    return [context.resolve(str(each.parent)) for each in found]


def _read(context: Context, path: Path) -> str:
    path = context.resolve(str(path))
    with file_errors("read", path):
        require_regular(status := path.stat())
        if status.st_size > _FILE_BYTES:
            raise StepError(
                "too_large", f"{path} has {status.st_size:,} bytes; a skill's file may have {_FILE_BYTES:,}"
            )
        return context.models.redact(path.read_text("utf-8-sig", errors="replace"))


def _heading(text: str, folder: Path) -> tuple[str, str]:
    """The skill's name and description."""
    fields = None
    with suppress(yaml.YAMLError):
        fields = (front := _FRONT_MATTER.match(text)) and yaml.load(front[1], yaml.BaseLoader)
    if not isinstance(fields, dict) or not isinstance(description := fields.get("description"), str):
        raise StepError("bad_skill", f"{folder / _MAIN} must start with YAML between `---` lines, with a `description`")
    name = fields.get("name")
    return name if isinstance(name, str) and name else folder.name, clip(description.strip(), 1024)
