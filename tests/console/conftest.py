import pytest

from support.console import SECRET, Console
from support.project import Project


@pytest.fixture(scope="package")
def console(tmp_path_factory):
    """One for all, as it takes a second to start. Each test names its own workflows."""
    with Project(tmp_path_factory.mktemp("console")) as project:
        project.env["SHOP_KEY"] = SECRET
        console = Console(project)
        yield console
        console.stop()
