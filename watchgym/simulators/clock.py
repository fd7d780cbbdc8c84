"""Simulated time. It follows the seed and the calls made, never the host's clock."""

_EPOCH = 1_767_603_600  # Monday 2026-01-05, 09:00 UTC
_DAY = 86_400

SECONDS_PER_CALL = 5


def start_time(seed: int) -> int:
    """When an episode starts, in seconds since 1970: 09:00 UTC on one of 300 days in 2026."""
    return _EPOCH + seed % 300 * _DAY
