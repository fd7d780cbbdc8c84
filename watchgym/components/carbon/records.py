"""What is known of one model's training."""

import numbers
import re
from dataclasses import dataclass, fields

from watchgym.core.errors import UsageError, unknown

KINDS = ("base", "finetune", "copy")

_TEXT_FIELDS = ("name", "hardware", "region", "kind", "base_model", "modality", "place")
_CONVERTED = re.compile(r"[-_.](gguf|ggml|gptq|awq|exl2|onnx|mlx|int[48]|[48]-?bit|fp8)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Record:
    """Every field is optional. Those of a fine-tune describe its own training, without its base model's."""

    name: str = "model"
    emissions_kg: float | None = None  # CO2e
    energy_kwh: float | None = None  # with the data centre's overhead
    hardware: str | None = None  # such as "8x A100"
    devices: float | None = None
    hours: float | None = None  # by the clock
    device_hours: float | None = None
    power_w: float | None = None  # of one device
    pue: float | None = None
    mfu: float | None = None
    region: str | None = None
    grid_kg_per_kwh: float | None = None
    flop: float | None = None
    parameters: float | None = None
    active_parameters: float | None = None  # of a mixture of experts
    tokens: float | None = None  # in one epoch
    epochs: float | None = None
    forward_flop: float | None = None  # for one sample
    samples: float | None = None  # in one epoch
    weights_bytes: float | None = None
    kind: str | None = None  # one of KINDS
    base_model: str | None = None
    modality: str | None = None
    downloads: float | None = None
    place: str | None = None  # the file and line

    def __post_init__(self) -> None:
        for name in NUMBER_FIELDS:
            if (value := getattr(self, name)) is not None and (problem := number_problem(name, value)):
                raise UsageError(f"{self.name}: {name}: {problem}")
        for name in _TEXT_FIELDS:
            if not isinstance(getattr(self, name), str | None):
                raise UsageError(f"{self.name}: {name} must be text")
        if self.kind not in (None, *KINDS):
            raise UsageError(f"{self.name}: {unknown('kind', self.kind, KINDS)}")

    @property
    def compute(self) -> float | None:
        """Training FLOP, as stated or as they follow from what is stated."""
        if self.flop:
            return self.flop
        if (size := self.active_parameters or self.parameters) and self.tokens:
            return 6 * size * self.tokens * (self.epochs or 1)
        if self.forward_flop and self.samples:
            return 3 * self.forward_flop * self.samples * (self.epochs or 1)
        return None

    @property
    def size(self) -> float | None:
        """The parameters that a token passes through. Weights of unknown type count as 32-bit."""
        return self.active_parameters or self.parameters or (self.weights_bytes and self.weights_bytes / 4)

    @property
    def origin(self) -> str | None:
        """The kind as stated, or else as the name and the base model show it."""
        if self.kind is None and _CONVERTED.search(self.name):
            return "copy"
        return self.kind or ("finetune" if self.base_model else None)


NUMBER_FIELDS = tuple(each.name for each in fields(Record) if each.name not in _TEXT_FIELDS)


def number_problem(name: str, value: object) -> str | None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return f"{value!r} is not a number"
    number = float(value)
    if not 1e-40 < number < 1e40 and (name, number) != ("downloads", 0):
        return f"{number:g} is {'not above zero' if number <= 0 else 'out of range'}"
    if name == "pue" and number < 1:
        return f"{number:g} is below 1, and PUE is total energy over computing energy"
    if name == "mfu" and number > 1:
        return f"{number:g} is above 1; write a share, or a percentage with %"
    if name == "grid_kg_per_kwh" and number > 2:
        return f"{number:g} kg/kWh is dirtier than any grid; is it in g/kWh?"
    return None
