"""A project with one workflow that uses every construct, and a caller and a person who see it through."""

import re

from support.project import REPOSITORY

RESULT = [
    ["first", "beside", [f"each[{index}]/work" for index in range(3)], "other", ["rounds[0]/turn", "rounds[1]/turn"]],
    ["mend", "child/deep now"],
]
EFFECTS = sorted(
    ["first", "other", "rounds[0]/turn", "rounds[1]/turn", "mend", "child/deep", "last"]
    + [f"each[{index}]/{step}" for index in range(3) for step in ("work", "tidy")]
)
_INNER = """
    inputs: {word: string}
    steps:
      - {id: deep, type: script, run: [bash, act, child/deep]}
      - {id: end, type: stop, when: inputs.word != '', result: "${{ steps.deep.text }} ${{ inputs.word }}"}
      - {id: unreached, type: script, run: [bash, act, unreached]}
"""
# A script whose server has died stays, for the next server to end.
_SCRIPT = 'sleep 0.005; echo "$1" >> %s; sleep 0.01; kill -0 $PPID || sleep 300; echo "$1"'


def install(project):
    project.workflow("everything", (REPOSITORY / "tests/durability/everything.yaml").read_text())
    project.workflow("inner", _INNER)
    project.write("act", _SCRIPT % "effects")
    project.write("look", _SCRIPT % "looks")


def answer_for(wait):
    return {"question": 3, "approval": {"approved": True}, "signal": "now"}.get(wait["kind"])


def decide(project, message):
    """As a person would about an interrupted step: look at whether it did its work."""
    step = re.search(r"step `(.*?)`", message)[1]
    return {"action": "accept", "output": step} if step in project.read("effects").split() else {"action": "retry"}
