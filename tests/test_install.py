"""Installs flowtool as a user would, but with no network: its libraries are borrowed from this environment."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from support.project import REPOSITORY, Session

SOURCES = ["pyproject.toml", "README.md", ".gitignore", "plugin", "steps", "workflows"]
PIP = ["-m", "pip", "--isolated", "--disable-pip-version-check"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]


def run(project, *command):
    done = subprocess.run(command, cwd=project.dir, env=project.env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_sources(target):
    target.mkdir()
    for name in SOURCES:
        (shutil.copytree if (REPOSITORY / name).is_dir() else shutil.copy)(REPOSITORY / name, target / name)
    return target


def wheel(project, source):
    run(project, sys.executable, *PIP, "wheel", *OFFLINE, "--wheel-dir", source / "dist", source)
    [built] = (source / "dist").glob("*.whl")
    return built


def git_url(project, source):
    git = ["git", "-C", source, "-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Release"]):
        run(project, *git, *arguments)
    return f"git+{source.as_uri()}"


def environment_without_flowtool(folder):
    """Links each library of this environment, leaving out the `.pth` files by which the checkout is found."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if "flowtool" not in library.name and library.suffix != ".pth":
            (packages / library.name).symlink_to(library)
    return folder / "bin"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_starts_and_serves_a_project_with_a_space_in_its_path(project, tmp_path, package):
    programs = environment_without_flowtool(tmp_path / "my venv")
    python, flowtool = programs / "python", programs / "flowtool"
    find = "from importlib.util import find_spec; print(find_spec('flowtool'), find_spec('flowtool_steps'))"
    assert run(project, python, "-c", find) == "None None\n"

    source = copy_sources(tmp_path / "source")
    run(project, python, *PIP, "install", *OFFLINE, "--no-compile", package(project, source))
    shutil.rmtree(source)

    project.write("app.py", "# TODO: say hello\n")
    run(project, flowtool, "init")
    assert json.loads(run(project, flowtool, "run", "todos", "--json"))["result"]["notes"] == [
        "app.py:1: TODO: say hello"
    ]

    project.write("app.log", "ERROR no greeting\n")
    run(project, flowtool, "init", "--from", "log_triage")
    arguments = ["serve", "--project", str(project.dir)]
    server = StdioServerParameters(command=str(flowtool), args=arguments, cwd=tmp_path, env=project.env)
    with project.portal.wrap_async_context_manager(Client(server, cache=None)) as client:
        assert Session(project.portal, client).call("log_triage")["result"]["levels"] == {"error": 1}
