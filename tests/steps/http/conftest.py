import pytest

from support.web import Web


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def elsewhere():
    """A second origin."""
    with Web() as server:
        yield server
