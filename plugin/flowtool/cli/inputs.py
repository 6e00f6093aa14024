"""Values as they are given on the command line."""

import sys
from argparse import Namespace
from contextlib import suppress

from flowtool.errors import FlowError
from flowtool.language.inputs import Inputs
from flowtool.language.schemas import types_of
from flowtool.language.text.yaml import load_yaml
from flowtool.values import Json, decode


def inputs_given(arguments: Namespace, declared: Inputs) -> dict[str, Json]:
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if arguments.inputs == "-" else arguments.inputs
    except UnicodeDecodeError as error:
        raise FlowError("bad_arguments", f"--inputs: standard input is not UTF-8, at byte {error.start}") from None
    inputs = {} if text is None else json_given(text, "--inputs")
    if not isinstance(inputs, dict):
        raise FlowError("bad_arguments", "--inputs must be a JSON object")
    for pair in arguments.input:
        name, equals, value = pair.partition("=")
        if not equals:
            raise FlowError("bad_arguments", f"-i takes KEY=VALUE, not `{pair}`")
        inputs[name] = value
        schema = declared[name].schema if name in declared else None
        is_text = schema is None or "string" in types_of(schema.json)
        if schema and not is_text:
            with suppress(FlowError):  # it then stays text, and the input's own error says why that won't do
                typed = load_yaml(value, max_nodes=10**6).value
                if not schema.misfits(typed, name) or schema.misfits(value, name):
                    inputs[name] = typed
    return inputs


def json_given(text: str, option: str) -> Json:
    try:
        return decode(text)
    except (ValueError, RecursionError) as error:
        raise FlowError("bad_arguments", f"{option} is not JSON ({error}); text needs its own double quotes") from None
