"""Where a project's things, and the user's, are kept."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from flowtool.errors import FlowError

_CLOCK_TICK_NS = 20_000_000


@dataclass(frozen=True)
class Places:
    project: Path
    user: Path
    """Holds the user's config, secrets and workflows."""
    states: Path
    """Holds the state of every project."""

    @classmethod
    def find(cls, project: str | Path | None, environ: Mapping[str, str]) -> "Places":
        folder = Path(project or environ.get("FLOWTOOL_PROJECT") or ".").expanduser().resolve()
        if not folder.is_dir():
            raise FlowError("no_project", f"the project folder {folder} does not exist")
        if home := environ.get("FLOWTOOL_HOME"):
            user = Path(home).expanduser().resolve()
            return cls(folder, user, user / "state")
        import platformdirs

        user, states = platformdirs.user_config_path("flowtool"), platformdirs.user_state_path("flowtool")
        return cls(folder, user.resolve(), states.resolve() / "projects")

    @property
    def project_config(self) -> Path:
        return self.project / "flowtool.yaml"

    @property
    def user_config(self) -> Path:
        return self.user / "config.yaml"

    @property
    def secrets_file(self) -> Path:
        return self.user / "secrets.env"

    @property
    def state(self) -> Path:
        name = re.sub(r"\W+", "-", self.project.name, flags=re.ASCII)[:30]
        return self.states / f"{name}-{sha256(bytes(self.project)).hexdigest()[:12]}"

    def make_state(self) -> Path:
        """Create the state folder, for the user's eyes alone."""
        try:
            self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise FlowError("storage", f"the state folder {self.state} can't be made: {error.strerror}") from None
        return self.state

    def show(self, path: Path) -> str:
        """A path as messages give it: from the project, where it is inside."""
        return str(path.relative_to(self.project) if path.is_relative_to(self.project) else path)


def stamp(path: Path | str) -> tuple[int, ...]:
    """Changes whenever the file does. Empty if there is none."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    now = time.time_ns()
    if 0 <= now - status.st_ctime_ns < _CLOCK_TICK_NS:  # it could change again and keep the same times
        return (now,)
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
