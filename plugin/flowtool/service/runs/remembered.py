"""Seeing and resetting what a workflow remembers."""

from flowtool.errors import FlowError
from flowtool.language.text.issues import choices
from flowtool.language.text.source import tool_name
from flowtool.service.replies import Reply
from flowtool.service.service import Service


def state(service: Service, workflow: str, key: str | None, *, reset: bool = False) -> Reply:
    """With no key: the state of runs that have none, and under `keys` that of each `state_key`."""
    service.environment.refresh()
    name, store = tool_name(workflow), service.runs.store
    if name not in service.library.files() and not store.state.keys(name):
        raise FlowError("unknown_workflow", f"there is no workflow `{name}`. {choices(name, service.library.files())}")
    if reset:
        with store.transaction(sync=True):
            store.state.forget(name, key)
    reply: Reply = {"workflow": name, "state": store.state.recall(name, key or "")}
    if key is None and (keyed := {each: store.state.recall(name, each) for each in store.state.keys(name) if each}):
        reply["keys"] = keyed
    return reply
