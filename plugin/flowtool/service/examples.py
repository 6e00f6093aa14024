"""The examples that ship with flowtool."""

from importlib.metadata import distribution
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.language.issues import choices

_FIRST = "todos"


def _folder() -> Path:
    return Path(str(distribution("flowtool").locate_file("flowtool/examples")))


def names() -> list[str]:
    return sorted(path.stem for path in _folder().glob("*.yaml") if "." not in path.stem)


def copy_example(project: Path, name: str | None) -> tuple[str, list[Path]]:
    """Its name, and the files that were new. Nothing is overwritten."""
    name = name or _FIRST
    if name not in names():
        raise FlowError("unknown_workflow", f"there is no example `{name}`. {choices(name, names())}")
    target = project / "workflows"
    if (target / f"{name}.yaml").exists():
        return name, []
    sources = [path for path in sorted(_folder().glob(f"{name}.*")) if not (target / path.name).exists()]
    try:
        target.mkdir(exist_ok=True)
        for source in sources:
            (target / source.name).write_bytes(source.read_bytes())
    except OSError as error:
        raise FlowError("file_error", f"{target} can't be written: {error.strerror}") from None
    return name, [target / source.name for source in sources]
