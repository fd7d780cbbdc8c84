"""What a reply cost, by the price table that the `genai-prices` package ships. Nothing is fetched."""

from dataclasses import dataclass
from typing import Any

from watchgym.core.errors import UsageError, unknown
from watchgym.models.endpoint import Endpoint

_CLOUDS = {"azure": "azure", "bedrock": "aws", "vertex": "google"}


@dataclass(frozen=True, slots=True)
class Tokens:
    """`read` includes those that came from the provider's cache, and those written to it."""

    read: int
    written: int
    cached: int = 0
    cache_writes: int = 0
    reasoned: int = 0  # of those written
    tier: str | None = None  # OpenAI's service tier


@dataclass(frozen=True, slots=True)
class Price:
    seller: str
    model: str

    @classmethod
    def find(cls, model: str, endpoint: Endpoint, priced_as: str | None) -> "Price | None":
        """The seller is told by the address, so that a local server's model is not priced as its maker's."""
        seller = _CLOUDS.get(endpoint.provider)
        if priced_as:
            seller, _, named = priced_as.partition("/")
            model = named or model
        elif seller is None and not endpoint.url.startswith("https://"):
            return None  # without loading the table, which takes a quarter of a second

        from genai_prices.data_snapshot import get_snapshot

        try:
            found, _ = get_snapshot().find_provider_model(
                model, None, seller, None if seller else endpoint.url
            )
        except LookupError:
            if not priced_as:
                return None
            sellers = [each.id for each in get_snapshot().providers]
            problem = f"no price for {model}" if seller in sellers else unknown("seller", seller, sellers)
            raise UsageError(f"option priced_as: {problem}") from None
        return cls(found.id, model)

    def of(self, tokens: Tokens) -> float | None:
        """In US dollars. None if the server stated no counts, or ones that cannot be true."""
        import genai_prices

        if not tokens.read or tokens.cached + tokens.cache_writes > tokens.read:
            return None
        usage = genai_prices.Usage(
            input_tokens=tokens.read,
            output_tokens=tokens.written,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_writes,
        )
        context = {"service_tier": tokens.tier} if tokens.tier else None
        price = genai_prices.calc_price(usage, self.model, provider_id=self.seller, price_context=context)
        return float(price.total_price)


def count(fields: Any, *path: str) -> int:
    """A count in a response's `usage`, where servers also put nulls."""
    for key in path:
        fields = fields.get(key) if isinstance(fields, dict) else None
    return fields if isinstance(fields, int) and fields > 0 else 0
