"""What a response of any API says about its reply: why it ended, and the tokens that it took."""

from collections.abc import Mapping
from typing import Any

from watchgym.core.parts import as_mapping, as_text

_FINISH_KEYS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
_BROKEN_OFF = (
    *("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"),
    *("incomplete", "failed", "cancelled", "error", "abort", "continuation", "too_many_tool_calls"),
)
_WITHHELD = (
    *("content_filter", "content_filtered", "sensitive", "guardrail_intervened"),
    *("refusal", "schema_enforcement_failed"),
    # Gemini's
    *("safety", "recitation", "language", "other", "blocklist", "prohibited_content", "spii", "escalation"),
    *("image_safety", "image_prohibited_content", "image_recitation", "image_other", "no_image"),
    *("malformed_function_call", "unexpected_tool_call", "function_call_filter", "malformed_response"),
    *("missing_thought_signature", "model_armor", "pup_limited_disabled"),
)
_FINISH_REASONS = dict.fromkeys(_BROKEN_OFF, "length") | dict.fromkeys(_WITHHELD, "content_filter")
_DETAILS = (
    *("prompttokensdetails", "inputtokensdetails", "inputtokendetails"),
    *("completiontokensdetails", "outputtokensdetails", "outputtokendetails"),
)


def finish_reason_in(fields: Mapping[str, Any]) -> str:
    """`length` or `content_filter` if the reply is not whole, and else the provider's own word, if any."""
    reason = next((as_text(fields[key]) for key in _FINISH_KEYS if isinstance(fields.get(key), str)), "")
    if (status := as_text(fields.get("status"))) in _FINISH_REASONS:
        details = as_mapping(fields.get("incomplete_details")) or {}
        reason = "content_filter" if details.get("reason") == "content_filter" else status
    # Gemini's compatible endpoint adds its own reason after a colon.
    return _FINISH_REASONS.get(reason.lower().partition(":")[0], reason)


def read_usage(given: object) -> tuple[dict[str, Any], bool]:
    """The counts under our names, or none, and whether some of the tokens were reasoning."""
    counts = _by_plain_name(given)
    for key in _DETAILS:
        counts |= _by_plain_name(counts.get(key))
    has_reasoned = _total(counts, "reasoningtokens", "reasoning", "thoughtstokencount", "thinkingtokens") > 0
    # Anthropic's count of the input leaves out what was read from its cache, or written to it.
    apart = ("cachereadinputtokens", "cachecreationinputtokens")
    read = _total(counts, "prompttokens", "prompttokencount") or _total(counts, "inputtokens", *apart)
    if not read:
        return {}, has_reasoned
    written = _total(counts, "outputtokens", "completiontokens", "candidatestokencount", "thoughtstokencount")
    usage: dict[str, Any] = {"input_tokens": read, "output_tokens": written}
    if cached := _total(counts, "cachedtokens") or _total(
        counts, "cacheread", "cachedcontenttokencount", apart[0]
    ):
        usage["cached_tokens"] = cached
    if isinstance(counts.get("cost"), int | float):
        usage["cost"] = counts["cost"]
    return usage, has_reasoned


def _by_plain_name(given: object) -> dict[str, Any]:
    fields = as_mapping(given) or {}
    return {as_text(key).replace("_", "").lower(): value for key, value in fields.items()}


def _total(counts: Mapping[str, Any], *keys: str) -> int:
    return sum(counts[key] for key in keys if isinstance(counts.get(key), int))
