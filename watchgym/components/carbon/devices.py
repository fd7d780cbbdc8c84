"""The power and speed of accelerators, and how to find one in a line of text."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Device:
    name: str
    power_w: float
    peak_tflops: float | None = None  # dense, at 16 bits


CPU = Device("CPU core", 10, 0.05)
# Nominal figures. A TPU's power is its mean draw, and the others' is their rating.
BUILT_IN = (
    Device("P100", 250, 19),
    Device("V100", 300, 125),
    Device("T4", 70, 65),
    Device("A10", 150, 125),
    Device("A10G", 150, 70),
    Device("A100", 400, 312),
    Device("A100 PCIe", 250, 312),
    Device("L4", 72, 121),
    Device("L40S", 350, 362),
    Device("H100", 700, 989),
    Device("H100 PCIe", 350, 756),
    Device("H100 NVL", 400, 835),
    Device("H200", 700, 989),
    Device("B200", 1000, 2250),
    Device("RTX 3090", 350, 71),
    Device("RTX 4090", 450, 165),
    Device("MI250X", 560, 383),
    Device("MI300X", 750, 1307),
    Device("TPU v2", 221, 46),
    Device("TPU v3", 283, 123),
    Device("TPU v4", 192, 275),
    CPU,
)

_FILLERS = {"nvidia", "amd", "intel", "tesla", "geforce", "chip", "core"}
_TPU_SLICE = re.compile(r"tpu[\s-]*v[234]-(\d+)")
_COUNT = re.compile(r"^\W*(\d[\d,]*)(?:\s*[x*]\s*|\s+)(?!gb|\s)|(?:\sx|\*)\s*(\d+)\b(?!\s*gb)|\b(\d+)\s*x")


def find_device(text: str, extra: Sequence[Device] = ()) -> Device | None:
    """The device with the longest name whose words are all in `text`. `extra` ones win a tie."""
    words = _words(text)
    named = [each for each in (*extra, *BUILT_IN) if _words(each.name) and _words(each.name) <= words]
    return max(named, key=lambda each: (each is not CPU, len(_words(each.name))), default=None)


def device_count(text: str) -> int | None:
    """How many devices text such as "8x A100" names. A TPU v3-8 has eight cores on four chips."""
    text = text.casefold().replace("\u00d7", " x ")
    found = _COUNT.search(text)
    count = int(next(filter(None, found.groups())).replace(",", "")) if found else None
    if tpu := _TPU_SLICE.search(text):
        return (count or 1) * max(1, int(tpu[1]) // 2)
    return count or None


@functools.lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    spaced = re.sub(r"(tpu|rtx|gtx|gb\b|(?<=\d)ti\b|(?<=\d)x(?=\w))", r" \1 ", text.casefold())
    words = re.findall(r"[a-z0-9]+", spaced)
    plurals = (word[:-1] for word in words if re.fullmatch(r"[a-z]\d{3}s|cpus", word))
    return frozenset([*words, *plurals]) - _FILLERS
