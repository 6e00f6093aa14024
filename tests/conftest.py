import pytest

from support.project import Project


def pytest_addoption(parser):
    parser.addoption("--host", choices=["local", "temporal"], default="local", help="where `project` has its runs")


def pytest_configure(config):
    if config.getoption("host") == "temporal":
        config.pluginmanager.import_plugin("support.temporal")


@pytest.fixture
def project(tmp_path, request):
    on_temporal = request.config.getoption("host") == "temporal"
    with request.getfixturevalue("on_temporal")(tmp_path) if on_temporal else Project(tmp_path) as project:
        yield project


@pytest.fixture(params=["legacy", "auto"], ids=["sessions", "stateless"])
def era(request):
    """The client's `mode` for each era of the protocol."""
    return request.param
