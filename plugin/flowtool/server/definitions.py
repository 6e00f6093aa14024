"""The tools as hosts see them. Every byte here is in the model's context on every turn."""

from mcp_types import Tool, ToolAnnotations

from flowtool.server.outputs import reply_schema
from flowtool.service.listing import Listed
from flowtool.service.replies import RUN_STATUSES
from flowtool.values import Json, clip, encode

INSTRUCTIONS = (
    "Workflows run here, and only their result comes back to you. Follow a reply's `next`."
    " To chain tools, scripts or requests without reading their data, write one with workflow_compose."
    " workflow_catalog also finds those with no tool of their own, for workflow_start."
)

LANGUAGE = """\
Check a YAML workflow: gives issues, or a draft for workflow_start. Runs nothing. name saves it as a tool \
(base: version replaced).
inputs: {word: string}
steps:
- id: log
  type: script
  run: git log --format=%s --grep="$W"
  env: {W: "${{ inputs.word }}"}
- id: pages
  type: http
  for_each: steps.log.lines.filter(l, l.contains('#'))
  url: https://example.com/${{ item }}
result: "${{ steps.pages.data.map(p, p.title) }}"
Quote values holding ${{ CEL }}. Text `run` holds no ${{ }}: use env, or an argv list. \
Read steps.ID.data (parsed)|text|lines|path|status|error.
Types: value(value), script(run,env,stdin,ok_codes), tool(tool:SERVER.TOOL,args), \
http(url,method,query,headers,json,auth:{bearer:"${{ secrets.X }}"}), read_file(path), list_files(glob), \
write_file(path,content), approval(message), ask(message,schema), sleep(duration), \
model(prompt,output_schema), agent(prompt,tools), remember(values), \
branch(cases:[{when,steps}],otherwise), group(steps), loop(steps,until), workflow(workflow,inputs), stop(result|error).
Steps run in order. Any takes when, for_each (item; data lists outputs), needs, retry, timeout, parse, \
on_error:continue.
CEL plus split, join, sortBy(x,k), groupBy(x,k), distinct, flatten, slice, sum, keys, default(a.b,z), toCsv."""

_TEXT = {"type": "string"}
_OFFSET = {"type": "integer"}
_WAIT = {"type": "number"}
_SIMPLE = [{"type": name} for name in ("object", "string", "number", "boolean")]
_ANSWER = {"anyOf": [*_SIMPLE, {"type": "array", "items": {"anyOf": _SIMPLE}}]}
"""Any JSON is taken. But some hosts refuse an argument with no type, and others a list with no `items`."""
_REPEATED = ("default", "minimum", "maximum", "pattern")
_DESCRIPTION_LENGTH = 2000


def _tool(name: str, description: str, required: list[str], /, *, reads: bool = False, **properties: Json) -> Tool:
    schema = {"type": "object", "properties": properties}
    tool = Tool(name=name, description=description, input_schema=schema | ({"required": required} if required else {}))
    if reads:
        tool.annotations = ToolAnnotations(read_only_hint=True)
    return tool


FIXED_TOOLS = {
    tool.name: tool
    for tool in (
        _tool(
            "workflow_catalog",
            "Search workflows, MCP tools (SERVER.TOOL), step types and functions; name gives one in full.",
            [],
            reads=True,
            query=_TEXT,
            name=_TEXT,
            offset=_OFFSET,
        ),
        _tool(
            "workflow_compose",
            LANGUAGE,
            ["definition"],
            definition={"anyOf": [_TEXT, {"type": "object"}]},
            name=_TEXT,
            base=_TEXT,
            dry_run={"type": "boolean"},
        ),
        _tool(
            "workflow_start",
            "Start a workflow or draft. wait: seconds (default 45). batch: inputs, one run each. Same idempotency_key,"
            " same run. reuse: an ended run, to keep its unchanged succeeded steps. stop_after: a step id.",
            [],
            workflow=_TEXT,
            draft=_TEXT,
            inputs={"type": "object"},
            batch={"type": "array", "items": {"type": "object"}, "maxItems": 100},
            wait=_WAIT,
            idempotency_key=_TEXT,
            reuse=_TEXT,
            stop_after=_TEXT,
        ),
        _tool(
            "workflow_status",
            "A run's state. wait: seconds, while it is running. steps: add step receipts. Without run, lists runs.",
            [],
            reads=True,
            run=_TEXT,
            wait=_WAIT,
            steps={"type": "boolean"},
            workflow=_TEXT,
            status={"type": "string", "enum": RUN_STATUSES},
            offset=_OFFSET,
        ),
        _tool(
            "workflow_answer",
            "Answer a run's wait by its schema, or send a signal. For a person's wait, omit answer: this asks them.",
            ["run"],
            run=_TEXT,
            id=_TEXT,
            answer=_ANSWER,
        ),
        _tool(
            "workflow_read",
            "Query a run with CEL over result, inputs and steps.ID.data|text|lines, e.g. result.filter(r, r.n > 1).",
            ["run"],
            reads=True,
            run=_TEXT,
            expr=_TEXT,
            offset=_OFFSET,
        ),
        _tool(
            "workflow_control",
            "Cancel a run, or retry a failed or cancelled one, keeping its succeeded steps.",
            ["run", "action"],
            run=_TEXT,
            action={"type": "string", "enum": ["cancel", "retry"]},
        ),
        _tool(
            "workflow_schedule",
            "Run a saved workflow by cron, in an IANA timezone. set takes workflow; the rest take id."
            " goal ends it when met: {check: CEL on result, or judge: words; max_runs (3), budget, state}.",
            ["action"],
            action={"type": "string", "enum": ["set", "list", "get", "pause", "resume", "close"]},
            workflow=_TEXT,
            id=_TEXT,
            cron={"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]},
            timezone=_TEXT,
            inputs={"type": "object"},
            goal={"type": "object"},
            offset=_OFFSET,
        ),
    )
}


def workflow_tool(workflow: Listed) -> Tool:
    properties = {name: _described(_split_types(each)) for name, each in workflow.input_schema["properties"].items()}
    return Tool(
        name=workflow.name,
        description=clip(workflow.summary, _DESCRIPTION_LENGTH),
        input_schema=workflow.input_schema | {"properties": properties},
        output_schema=reply_schema(workflow.output_schema) if workflow.output_schema else None,
        annotations=ToolAnnotations(read_only_hint=workflow.only_reads, open_world_hint=not workflow.is_closed),
    )


def _split_types(schema: Json) -> Json:
    """The same schema for hosts that take only one `type`."""
    if not isinstance(schema, dict):
        return schema
    split = dict(schema)
    if "items" in split:
        split["items"] = _split_types(split["items"])
    if "properties" in split:
        split["properties"] = {name: _split_types(each) for name, each in split["properties"].items()}
    if isinstance(split.get("type"), list) and "anyOf" not in split:
        items = {"items": split["items"]} if "items" in split else {}
        split["anyOf"] = [{"type": name} | (items if name == "array" else {}) for name in split.pop("type")]
    return split


def _described(schema: dict[str, Json]) -> dict[str, Json]:
    """Some hosts strip these keys, so the description repeats them."""
    if notes := [f"{key} {encode(schema[key]).decode()}" for key in _REPEATED if key in schema]:
        return schema | {"description": f"{schema.get('description', '')} ({clip(', '.join(notes), 200)})".strip()}
    return schema
