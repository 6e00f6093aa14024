from mcp_types import ElicitResult


class Person:
    """At the host's dialog: gives the same answer each time, and remembers what was shown."""

    def __init__(self, action, content=None):
        self.result = ElicitResult(action=action, content=content)
        self.seen = []

    async def __call__(self, context, params):
        self.seen.append(params)
        return self.result


def consent(project, waiting, **answer):
    """Gives the run's next reply, and what the person saw."""
    person = Person("accept", {"approved": True, **answer})
    with project.in_process(elicitation_callback=person) as session:
        reply = session.call("workflow_answer", run=waiting["run"])
    return reply, person.seen[0].message
