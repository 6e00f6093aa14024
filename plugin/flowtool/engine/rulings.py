"""The answer that a person gives about a step: to a `review`, or after an interruption."""

from flowtool.language.model import Node
from flowtool.values import Json


def ruling_schema(node: Node, actions: str) -> Json:
    output = node.output_schema.json if node.output_schema and isinstance(node.output_schema.json, dict) else {}
    fields = {
        "action": {"type": "string", "enum": ["accept", "retry", "fail"], "description": actions},
        "output": {**output, "description": "With accept: the output for later steps"},
        "comment": {"type": "string"},
    }
    form = {"type": "object", "properties": fields, "required": ["action"], "additionalProperties": False}
    return form | ({"$defs": output["$defs"]} if "$defs" in output else {})
