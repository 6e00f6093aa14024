"""Workflows that run at set times, for good or until a goal is met."""

from flowtool.service.schedules.actions import act, errand
from flowtool.service.schedules.serving import serve

__all__ = ["act", "errand", "serve"]
