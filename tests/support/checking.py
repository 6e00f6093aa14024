"""Checks texts without a server, and applies the repairs that come back."""

import json
from collections import Counter
from textwrap import dedent

import jsonpatch

from flowtool.errors import FlowError
from flowtool.language.compiling.build import Setting, build_workflow
from flowtool.language.settings.limits import Limits
from flowtool.language.text.issues import Invalid
from flowtool.language.text.source import Source
from flowtool.language.text.yaml import load_yaml


def check(text, children=None, tools=None):
    """The issues and warnings. `children` has texts by name, and `tools` each server's tools or None."""
    tools = tools or {}

    def build(name, text):
        return build_workflow(Source(name, f"{name}.yaml", ".", dedent(text).lstrip("\n")), setting)

    def find(name):
        if name not in (children or {}):
            raise FlowError("unknown_workflow", f"there is no workflow `{name}`")
        return build(name, children[name])

    setting = Setting(Limits(), list(tools), find, known_tools=tools.get)
    try:
        return build("job", text).warnings
    except Invalid as invalid:
        return list(invalid.issues)


def parsed(text):
    return load_yaml(dedent(text)).value


def repaired(text, repair):
    return json.dumps(jsonpatch.apply_patch(parsed(text), repair))


def assert_repairs_hold(text, issues, **surroundings):
    """Each repair, applied alone, removes its issue and adds none."""
    before = Counter(issue.code for issue in issues)
    for issue in (each for each in issues if each.repair):
        after = Counter(each.code for each in check(repaired(text, issue.repair), **surroundings))
        assert after <= before - Counter([issue.code]), (issue, text)
