import pytest

from support.project import Project


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as project:
        yield project


@pytest.fixture(params=["legacy", "auto"], ids=["sessions", "stateless"])
def era(request):
    """The client's `mode` for each era of the protocol."""
    return request.param
