"""Each job, as each server would have it written."""

from bench.contestants.floor import Floor
from bench.contestants.flowtool import Flowtool
from bench.contestants.pflow import Pflow
from bench.contestants.workflows_mcp import WorkflowsMcp

CONTESTANTS = {kind.name: kind for kind in (Flowtool, Floor, WorkflowsMcp, Pflow)}
