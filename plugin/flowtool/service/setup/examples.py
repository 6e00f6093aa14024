"""The examples that ship with flowtool."""

import shlex
from importlib.metadata import distribution
from itertools import takewhile
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.language.text.issues import choices
from flowtool.language.text.yaml import load_yaml
from flowtool.service.hosts.config import add_servers
from flowtool.service.service import Service

_FIRST = "todos"


def folder() -> Path:
    return Path(str(distribution("flowtool").locate_file("flowtool/examples")))


def names() -> list[str]:
    return sorted(path.stem for path in folder().glob("*.yaml") if "." not in path.stem)


def copy_example(project: Path, name: str | None) -> tuple[str, list[Path]]:
    """Its name, and the files that were new. Nothing is overwritten."""
    name = name or _FIRST
    if name not in names():
        raise FlowError("unknown_workflow", f"there is no example `{name}`. {choices(name, names())}")
    target = project / "workflows"
    if (target / f"{name}.yaml").exists():
        return name, []
    sources = [path for path in sorted(folder().glob(f"{name}.*")) if not (target / path.name).exists()]
    try:
        target.mkdir(exist_ok=True)
        for source in sources:
            (target / source.name).write_bytes(source.read_bytes())
    except OSError as error:
        raise FlowError("file_error", f"{target} can't be written: {error.strerror}") from None
    return name, [target / source.name for source in sources]


def add_its_servers(service: Service, name: str) -> list[str]:
    """Those that the config lacks. An example has their entries, indented, in the comment at its top."""
    block = "\n".join(line for line in _heading(name) if line.startswith("  "))
    wanted = load_yaml(block).value["mcp_servers"] if block.lstrip().startswith("mcp_servers:") else {}
    known = service.environment.refresh().servers if wanted else {}
    if missing := {server: entry for server, entry in wanted.items() if server not in known}:
        add_servers(service.places.project_config, missing)
    return list(missing)


def prerequisites(name: str) -> str:
    """What else its top comment asks for, in the words "Needs this in flowtool.yaml, and …:"."""
    first = next(iter(_heading(name)), "")
    return first.partition("flowtool.yaml, ")[2].removeprefix("and ").removesuffix(":")


def command_to_run(service: Service, name: str) -> tuple[str, list[str]]:
    """With a placeholder for each required input; and what those inputs are."""
    schema = next((each.input_schema for each in service.listing.workflows() if each.name == name), {})
    required = {key: schema["properties"][key] for key in schema.get("required", ())}
    command = shlex.join(
        ["flowtool", "run", name, *(word for key in required for word in ("-i", f"{key}={key.upper()}"))]
    )
    return command, [f"{key}: {each['description']}" for key, each in required.items() if "description" in each]


def _heading(name: str) -> list[str]:
    lines = (folder() / f"{name}.yaml").read_text(encoding="utf-8").splitlines()
    return [line[2:] for line in takewhile(lambda line: line.startswith("#"), lines)]
