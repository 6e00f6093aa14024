"""Where file steps may read and write."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.language.settings.config import Config
from flowtool.runtime.places import Places

# Whoever writes one of these decides what a program, or an assistant, runs next.
_GUARDED_NAMES = {
    *(
        ".git",
        ".mcp.json",
        ".claude",
        ".claude.json",
        ".claude-plugin",
        ".codex",
        ".cursor",
        ".gemini",
        ".vscode",
    ),
    *("claude_desktop_config.json", "flowtool.yaml"),
}


def resolve(path: str, write: bool, places: Places, config: Config, run_folder: Path | None) -> Path:
    if "\0" in path:
        raise FlowError("path_denied", "a path can't hold a NUL character")
    written = places.project / os.path.expanduser(path)
    real = Path(os.path.realpath(written))
    if run_folder and _starts_with(str(real), f"{run_folder}/scratch"):
        return real
    if run_folder and _starts_with(str(real), f"{run_folder}/outputs") and real.is_file() and not write:
        return real
    shown = path if real == written else f"{path} (which is {real})"
    if _within(real, places.states) or str(real) == os.path.realpath(places.secrets_file):
        raise FlowError("path_denied", f"{shown} is among flowtool's own state and secrets")
    if not any(_starts_with(str(real), str(root)) for root in (places.project, *config.roots)):
        raise FlowError("path_denied", f"{shown} is outside the project. To allow its folder, add it to policy.roots")
    if write and _is_guarded(real, written, places, config):
        raise FlowError("path_denied", f"{shown} is in a workflow folder, a config or .git, which no step writes")
    return real


def fixed_refusal(path: str, write: bool, places: Places, config: Config) -> str | None:
    """Why a path is refused whatever a run does first. Where a link decides, that is not known yet."""
    try:
        resolve(path, write, places, config, None)
    except FlowError as error:
        written = Path(os.path.normpath(places.project / os.path.expanduser(path)))
        return error.message if "\0" in path or written == Path(os.path.realpath(written)) else None
    return None


def _is_guarded(real: Path, written: Path, places: Places, config: Config) -> bool:
    names = {part.lower() for each in (real, written) for part in Path(places.show(each)).parts}
    linked = [places.project / name for name in _GUARDED_NAMES]
    guarded = (*config.workflow_dirs, places.user_config, *linked, *_linked_workflows(config))
    return bool(names & _GUARDED_NAMES) or any(_within(real, each.resolve()) for each in guarded)


def _linked_workflows(config: Config) -> Iterator[Path]:
    for folder in config.workflow_dirs:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from (Path(entry) for entry in entries if entry.is_symlink())


def _within(path: Path, folder: Path) -> bool:
    """Blind to letter case, as some file systems are."""
    return _starts_with(str(path).lower(), str(folder).lower())


def _starts_with(path: str, folder: str) -> bool:
    """As `Path.is_relative_to` for absolute paths, which is too slow to ask about each file of a large folder."""
    return f"{path}/".startswith(folder.rstrip("/") + "/")
