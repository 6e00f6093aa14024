from bench import jobs
from bench.contestants.base import FLOOR_SERVER, TRUE, Contestant


class Floor(Contestant):
    name = jobs.FLOOR

    def prepare(self, rows):
        many = {"program": TRUE, "count": jobs.SCRIPT_ITEMS, "at_once": jobs.SCRIPTS_AT_ONCE}
        return {
            "step": ("echo", {"n": jobs.VALUE}),
            "scripts": ("scripts", {"program": TRUE, "count": jobs.CHAIN}),
            "script_items": ("script_items", many),
            "tools": ("tools", {"n": jobs.VALUE, "count": jobs.TOOL_CALLS}),
            "filter": ("filter_rows", {"path": rows, "lowest": jobs.LOWEST_SCORE}),
        }

    def command(self):
        return [FLOOR_SERVER["command"], *FLOOR_SERVER["args"]]

    def answer(self, reply):
        return reply.structured_content["n"]
