"""Writes a composed workflow into the project, keeping the version that it replaces."""

import time
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from flowtool.errors import FlowError
from flowtool.language.text.source import read_text
from flowtool.service.writing import write_whole
from flowtool.values import Json

if TYPE_CHECKING:
    from flowtool.language.model import Workflow
    from flowtool.service.service import Service


def version_of(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:8]


def current_text(service: "Service", name: str) -> str | None:
    path = service.library.files().get(name)
    limit = service.environment.config.limits.file_bytes
    return None if path is None else read_text(Path(path), service.places.show(Path(path)), limit)


def destination(service: "Service", name: str) -> Path:
    """A workflow from another folder is not touched: the project's new file wins over it."""
    folder, existing = service.places.project / "workflows", Path(service.library.files().get(name, ""))
    return existing if existing.parent == folder and existing.suffix.lower() != ".json" else folder / f"{name}.yaml"


def require_base(name: str, current: str | None, base: str | None) -> None:
    version = None if current is None else version_of(current)
    if base == version:
        return
    if version is None:
        raise FlowError("conflict", f"there is no workflow `{name}` to replace: leave out `base`")
    state = "exists already" if base is None else f"has changed since version {base}"
    raise FlowError(
        "conflict", f'`{name}` {state}. Read it with workflow_catalog; to replace it, give base: "{version}"'
    )


def save(service: "Service", workflow: "Workflow", base: Json) -> Json:
    """Safe to repeat, as it is after a crash."""
    name, path, store = workflow.name, destination(service, workflow.name), service.runs.store
    text = workflow.source.text
    old_path = Path(service.library.files().get(name, path))
    if (old := current_text(service, name)) is not None:
        with store.transaction(sync=True):
            store.shelf.keep_version(name, version_of(old), old, time.time())
    with store.transaction():  # the write lock keeps another process's save from coming between
        if (current := current_text(service, name)) != text:
            require_base(name, current, base)
            write_whole(path, text)
            if old_path != path and old_path.parent == path.parent:  # a JSON file, now kept as a version
                old_path.unlink(missing_ok=True)
        store.shelf.keep_version(name, version_of(text), text, time.time())
    return saved(service, name, text)


def saved(service: "Service", name: str, text: str) -> dict[str, Json]:
    file = service.places.show(Path(service.library.files()[name]))
    return {"saved": name, "file": file, "version": version_of(text)}
