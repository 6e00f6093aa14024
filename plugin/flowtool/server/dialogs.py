"""Asks the person through the host's own dialog, which the calling model can neither see nor fill in."""

import secrets
from typing import Any

from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp_types import (
    CallToolRequestParams,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from flowtool.errors import FlowError
from flowtool.runtime.storage.waits import WaitRow
from flowtool.service.runs.answers import DIALOG, where_to_answer
from flowtool.service.runs.forms import Form
from flowtool.service.service import Service

_KEY = "answer"
_DIALOGS_REMEMBERED = 1000
_DETAILS_LENGTH = 20_000


class Dialogs:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._shown: dict[str, tuple[str, str]] = {}
        """For a stateless client: each unguessable, single-use `request_state`, with its run and wait."""

    async def ask(
        self, context: ServerRequestContext[Any, Any], params: CallToolRequestParams, run: str, wait: WaitRow
    ) -> InputRequiredResult | str | None:
        """None once answered; otherwise the request that opens the dialog, or what to tell the model."""
        elicitation = context.session.client_capabilities and context.session.client_capabilities.elicitation
        if not elicitation or (elicitation.url is not None and elicitation.form is None):
            if not wait.asked.person:
                raise FlowError("bad_answer", f"`answer` is required. `{wait.id}` can still be answered")
            raise FlowError(
                "person_required",
                f"only a person can answer `{wait.id}`, and this host has no dialog. {where_to_answer(run, wait)}",
            )
        form = Form(wait.asked.schema)
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            try:
                result: object = await context.session.elicit_form(
                    self._message(run, wait), form.json_schema(), context.request_id
                )
            except MCPError:
                result = None
        elif self._shown.pop(params.request_state or "", None) == (run, wait.key):
            result = (params.input_responses or {}).get(_KEY)
        else:
            return self._request(run, wait, form)
        if not isinstance(result, ElicitResult) or result.action != "accept":
            return f"The person did not answer, so the run still waits. {where_to_answer(run, wait)}"
        await self._service.runs.answers.give(run, wait.id, form.answer(result.content or {}), DIALOG, key=wait.key)
        return None

    def _request(self, run: str, wait: WaitRow, form: Form) -> InputRequiredResult:
        state = secrets.token_urlsafe(24)
        self._shown[state] = run, wait.key
        if len(self._shown) > _DIALOGS_REMEMBERED:
            del self._shown[next(iter(self._shown))]
        params = ElicitRequestFormParams(message=self._message(run, wait), requested_schema=form.json_schema())
        return InputRequiredResult(input_requests={_KEY: ElicitRequest(params=params)}, request_state=state)

    def _message(self, run: str, wait: WaitRow) -> str:
        answers = self._service.runs.answers
        details = answers.details(run, wait)
        if len(details) > _DETAILS_LENGTH:
            path = answers.details_file(run, details)
            details = f"The details are long: read them all in {path}\nThey begin:\n{details[:_DETAILS_LENGTH]}…"
        return f"{wait.asked.message}\n\n{details}".strip()
