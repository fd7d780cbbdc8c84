"""What stands in for the facts that a record lacks, and how far each may be off."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from watchgym.components.carbon.devices import BUILT_IN, Device, find_device
from watchgym.components.carbon.grid import WORLD_KG_PER_KWH, grid_factor
from watchgym.components.carbon.records import number_problem
from watchgym.core.errors import UsageError, unknown

# By imputed field, the factor by which it may move the result, 19 times in 20. These are judgements.
DOUBT = {
    "pue": 1.2,
    "power_w": 1.4,
    "mfu": 1.8,
    "hardware": 2.5,
    "devices": 4.0,
    "parameters": 2.0,
    "tokens": 20.0,
    "local_grid": 1.3,
    "world_grid": 2.5,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Assumptions:
    """A record's own fields come first. `grid_kg_per_kwh` comes before `region`."""

    pue: float = 1.1
    mfu: float = 0.4
    hardware: str | None = None
    region: str | None = None
    grid_kg_per_kwh: float | None = None
    devices: Sequence[Device] = ()  # beside the built-in ones
    parameters: Mapping[str, float] = field(default_factory=dict)  # in a run, by a part of a model's name

    def __post_init__(self) -> None:
        given = [(name, getattr(self, name)) for name in ("pue", "mfu", "grid_kg_per_kwh")]
        for name, value in given + [("parameters", size) for size in self.parameters.values()]:
            if (name, value) != ("grid_kg_per_kwh", None) and (problem := number_problem(name, value)):
                raise UsageError(f"{name}: {problem}")
        if self.region is not None:
            grid_factor(self.region)
        assumed_device(self, "A100")

    @property
    def grid(self) -> float:
        """The kg CO2e per kWh that is assumed."""
        return self.grid_kg_per_kwh or (grid_factor(self.region) if self.region else WORLD_KG_PER_KWH)


def grid_doubt(assumptions: Assumptions) -> float:
    return DOUBT["world_grid" if assumptions.grid == WORLD_KG_PER_KWH else "local_grid"]


def assumed_device(assumptions: Assumptions, otherwise: str) -> Device:
    """The assumed device, or else the one that `otherwise` names."""
    if (found := find_device(assumptions.hardware or otherwise, assumptions.devices)) is None:
        names = [each.name for each in (*assumptions.devices, *BUILT_IN)]
        raise UsageError(unknown("hardware", assumptions.hardware, names))
    return found


def joules_per_flop(device: Device, mfu: float) -> float:
    """At the device, without the data centre's overhead."""
    if device.peak_tflops is None:
        raise UsageError(f"{device.name} has no known peak; give it a peak_tflops in the table of devices")
    return device.power_w / (device.peak_tflops * 1e12 * mfu)


def combined(*factors: float) -> float:
    """The doubt of a product, from those of its independent parts."""
    return math.exp(math.hypot(*map(math.log, factors)))
