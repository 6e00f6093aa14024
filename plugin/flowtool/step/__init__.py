"""The public API for step types.

A step type is a subclass of `Step`, registered under the entry-point group `flowtool.steps`.
"""

from flowtool.errors import FlowError
from flowtool.step.base import Outline, Problem, Step, StepError, Surroundings
from flowtool.step.context import Context, Output, Question
from flowtool.step.keys import Duration, Expression, Keys, Text, has_expression
from flowtool.step.kinds import ModelStep, Remembering, TurnTaking
from flowtool.step.models import Budget, Feedback, ModelEntry, Usage
from flowtool.step.powers import COMPUTED, fixed, host_power
from flowtool.step.spelling import Words
from flowtool.step.tools import ToolInfo, ToolReply, ToolServers
from flowtool.step.turns import Callee, CalleeInfo, CallResult
from flowtool.values import Json, as_text, clip, listing

__all__ = [
    "COMPUTED",
    "Budget",
    "CallResult",
    "Callee",
    "CalleeInfo",
    "Context",
    "Duration",
    "Expression",
    "Feedback",
    "FlowError",
    "Json",
    "Keys",
    "ModelEntry",
    "ModelStep",
    "Outline",
    "Output",
    "Problem",
    "Question",
    "Remembering",
    "Step",
    "StepError",
    "Surroundings",
    "Text",
    "ToolInfo",
    "ToolReply",
    "ToolServers",
    "TurnTaking",
    "Usage",
    "Words",
    "as_text",
    "clip",
    "fixed",
    "has_expression",
    "host_power",
    "listing",
]
