"""What the bench needs of a server."""

import json
import shutil
import sys
from abc import ABC, abstractmethod
from pathlib import Path

TRUE = shutil.which("true")
FLOOR_SERVER = {"command": sys.executable, "args": ["-P", str(Path(__file__).parents[1] / "floor_server.py")]}


class Contestant(ABC):
    name: str
    requirements: tuple[str, ...] = ()
    """What pip installs for a peer, the peer itself first."""

    def __init__(self, scratch, programs, rows):
        self.folder = scratch / "project"
        self.home = scratch / "home"
        self.log = scratch / "stderr.log"
        self.programs = programs
        self.folder.mkdir(parents=True)
        self.calls = self.prepare(str(rows))

    @abstractmethod
    def prepare(self, rows):
        """Write the workflows. Gives the tool and arguments for each job that the server can do."""

    @abstractmethod
    def command(self):
        """The argv that serves MCP over stdio."""

    @abstractmethod
    def answer(self, reply):
        """The job's answer, from a tool's reply."""

    def variables(self, home):
        return {}


def write(path, content):
    """Anything but text is written as JSON, which is also YAML."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return str(path)
