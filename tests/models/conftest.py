import pytest

from support.models import Scripted, use_model


@pytest.fixture
def model(project):
    """The project's default model. A request costs $0.14."""
    with Scripted() as model:
        model.default = model.entry(price={"input": 1000, "output": 2000})
        use_model(project, model.default)
        yield model
