"""Tell from a server's failure whether to retry, truncate the episode or stop the run."""

import email.utils
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass

from watchgym.core.errors import ContextOverflowError, FatalModelError, ModelError

# Servers agree on no code for these, so their wording is all there is to go by.
_OVERFLOW = re.compile(
    r"context[ _-]?(length|window|size|limit)|maximum context|(prompt|input) is too long|max[_-]model[_-]len"
    r"|maximum model length|input token count|request_too_large|maximum prompt length|model token limit"
    r"|range of input length|reduce the length of|string_above_max_length"
    r"|too many images|too much media|at most \d+ image",
    re.IGNORECASE,
)
_NO_FUNDS = re.compile(
    r"insufficient[ _](quota|credits|balance)|credit balance|billing_(error|hard_limit|not_active)"
    r"|api usage limits|spend[ _]limit",
    re.IGNORECASE,
)
_NO_ACCESS = re.compile(
    r"(invalid|incorrect)[ _]api[ _]key|api key not valid|authentication_error|api_key_invalid"
    r"|api key expired|model identifier is invalid|on-demand throughput|location is not supported"
    r"|model_not_found|not a valid model|invalid model|server is pinned to",
    re.IGNORECASE,
)
_ABOUT_CONTENT = re.compile(r"moderation|flagged|content[ _](policy|filter)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Fault:
    """One failed attempt. `status` is `None` when the server gave no usable status."""

    text: str
    status: int | None = None
    retry_after: float | None = None
    is_fatal: bool = False

    @property
    def kind(self) -> type[ModelError]:
        if self.is_fatal or _NO_FUNDS.search(self.text) or self.status in (401, 402, 404):
            return FatalModelError
        if self.status == 403:
            return ModelError if _ABOUT_CONTENT.search(self.text) else FatalModelError
        if self.status == 413 or (self.status != 429 and _OVERFLOW.search(self.text)):
            return ContextOverflowError
        return FatalModelError if _NO_ACCESS.search(self.text) else ModelError

    @property
    def may_pass(self) -> bool:
        passing_status = self.status is None or self.status in (408, 409, 429) or self.status >= 500
        return passing_status and self.kind is ModelError

    @property
    def is_filtered(self) -> bool:
        """Azure's filter answers a prompt that it blocks with a 400, where others withhold the reply."""
        return self.status == 400 and re.search(r'"code":\s*"content_filter"', self.text) is not None

    def rejects(self, wording: str) -> bool:
        """Whether the server refused the request in words that match this pattern."""
        refused = self.status in (400, 422, 501) and self.kind is ModelError
        return refused and re.search(wording, self.text, re.IGNORECASE) is not None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks us to wait, given as a number or a date."""
    for header, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(header, "")):
            return float(value) * seconds_per_unit
    date = email.utils.parsedate_tz(headers.get("retry-after"))
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None
