"""The public API for step types.

A step type is a subclass of `Step`, registered under the entry-point group `flowtool.steps`.
"""

from flowtool.errors import FlowError
from flowtool.step.base import Problem, Step, StepError, Surroundings
from flowtool.step.context import Context, Output, Question
from flowtool.step.keys import Duration, Expression, Keys, Text, has_expression
from flowtool.step.tools import ToolInfo, ToolReply, ToolServers
from flowtool.values import Json, as_text, clip, listing

__all__ = [
    "Context",
    "Duration",
    "Expression",
    "FlowError",
    "Json",
    "Keys",
    "Output",
    "Problem",
    "Question",
    "Step",
    "StepError",
    "Surroundings",
    "Text",
    "ToolInfo",
    "ToolReply",
    "ToolServers",
    "as_text",
    "clip",
    "has_expression",
    "listing",
]
