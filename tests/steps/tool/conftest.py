import pytest

from support.toolboxes import WebToolbox, configure, stdio_entry


@pytest.fixture(scope="package")
def web_toolbox():
    with WebToolbox() as toolbox:
        yield toolbox


@pytest.fixture
def box(request, project, web_toolbox):
    """Configures the server `box`. The parameter is `TRANSPORT ERA`; the fixture gives the era."""
    transport, era = getattr(request, "param", "http stateless").split()
    configure(project, box=stdio_entry(era) if transport == "stdio" else web_toolbox.entry(era))
    return era
