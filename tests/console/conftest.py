import os

import pytest

from support.console import SECRET, Console
from support.project import Project


def new_project(folder, host):
    if host == "local":
        return Project(folder)
    from support.temporal import SERVERS, Staffed

    return Staffed(folder, os.environ[SERVERS])


@pytest.fixture(scope="package")
def console(tmp_path_factory, pytestconfig):
    """One for all, as it takes a second to start. Each test names its own workflows."""
    with new_project(tmp_path_factory.mktemp("console"), pytestconfig.getoption("host")) as project:
        project.env["SHOP_KEY"] = SECRET
        console = Console(project)
        yield console
        console.stop()
