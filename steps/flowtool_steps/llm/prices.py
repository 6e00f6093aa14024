"""What tokens cost. The price list is the one installed with genai-prices, and is never fetched."""

from typing import TYPE_CHECKING

from flowtool.step import ModelEntry, StepError, Usage
from flowtool_steps.llm.providers import PROVIDERS, split_model

if TYPE_CHECKING:
    from genai_prices.types import AbstractUsage

BYTES_A_TOKEN = 3
"""Fewer than prose has, so that a guess errs on the dear side."""


def cost_of(
    entry: ModelEntry, input_tokens: int, output_tokens: int, details: "AbstractUsage | None" = None
) -> float | None:
    """None if the price is not known. `details` tell cached tokens from fresh ones."""
    if entry.price:
        return (input_tokens * entry.price.input + output_tokens * entry.price.output) / 1e6
    import genai_prices

    used = details or genai_prices.Usage(input_tokens=input_tokens, output_tokens=output_tokens)
    try:
        kind, name = split_model(entry.model)
        if entry.base_url:  # another server may sell the same model at any price
            return float(genai_prices.calc_price(used, name, provider_api_url=entry.base_url).total_price)
        return float(genai_prices.calc_price(used, name, provider_id=PROVIDERS[kind].vendor).total_price)
    except (LookupError, ValueError, StepError):
        return None


def guess(entry: ModelEntry, input_bytes: int, output_tokens: int, turns: int = 1) -> Usage:
    """For `turns` requests of this size."""
    if isinstance(most := entry.settings.get("max_tokens"), int):
        output_tokens = max(most, 0)
    input_tokens = input_bytes // BYTES_A_TOKEN
    cost = cost_of(entry, input_tokens, output_tokens)
    return Usage(input_tokens * turns, output_tokens * turns, cost and cost * turns, turns, 0, (entry.model,))
