import pytest

from support.wire import Wire


@pytest.fixture
def serve(project, monkeypatch):
    """Starts a server in a process of its own, after `prepare` has run in that process."""

    def serve(prepare=None):
        spawn = project.spawn
        with monkeypatch.context() as patch:
            patch.setattr(project, "spawn", lambda *words, **options: spawn(*words, preexec_fn=prepare, **options))
            return Wire(project)

    return serve
