"""What went wrong with a request, as a step's error."""

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelResponse

from flowtool.step import Json, StepError, as_text, clip

PASSING = ("rate_limited", "model_down")
"""The codes of failures that another try may not meet."""


def status_error(model: str, status: int | None, said: str, retry_after: float | None = None) -> StepError:
    code = "rate_limited" if status == 429 else "model_down" if (status or 0) >= 500 or status == 408 else "model_error"
    what = f"answered with status {status}" if status else "failed"
    hint = ". Check its key or login" if status in (401, 403) else ""
    return StepError(code, f"{model} {what}: {clip(said.strip(), 600)}{hint}", retry_after=retry_after)


def request_error(model: str, error: Exception) -> StepError:
    match error:
        case exceptions.ModelContextWindowExceededError():
            return StepError("too_large", f"{model} can't take so long a conversation: {_said(error.body)}")
        case exceptions.ModelQuotaExceededError():
            return StepError("model_error", f"the quota for {model} is used up: {_said(error.body)}")
        case exceptions.ModelHTTPError():
            return status_error(model, error.status_code, _said(error.body), error.retry_after)
        case exceptions.ModelRateLimitError():
            return StepError("rate_limited", f"{model} is busy: {error}", retry_after=error.retry_after)
        case exceptions.ModelConnectionError() | exceptions.ModelUnavailableError() | exceptions.ModelServerError():
            return StepError("model_down", f"{model} gave no reply: {error} Check that its server is up")
        case exceptions.UnexpectedModelBehavior():
            return StepError("bad_reply", f"the reply of {model} can't be read: {clip(error.message, 600)}")
    return status_error(model, None, str(error))


def require_whole(model: str, response: ModelResponse) -> None:
    details = response.provider_details or {}
    if response.finish_reason == "content_filter" or details.get("refusal"):
        reason = details.get("refusal") or response.text or details.get("finish_reason") or "it gave no reason"
        raise StepError("model_refused", f"{model} refused: {clip(str(reason), 600)}")
    if response.finish_reason == "length":
        problem = f"the reply of {model} was cut off after {response.usage.output_tokens:,} tokens"
        raise StepError("cut_off", f"{problem}. Ask for less, or raise `settings.max_tokens` in its entry in `models`")
    if model.startswith("anthropic:") and not details.get("finish_reason"):  # it is streamed, and ends with one
        raise StepError("model_down", f"the reply of {model} broke off before its end")
    if response.finish_reason == "error":
        raise StepError("bad_reply", f"{model} broke off its reply: {details.get('finish_reason', 'no reason given')}")


def _said(body: Json) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return clip(as_text(body or "no reason given"), 600)
