"""From compute to hours, energy and emissions, noting each value that had to be filled in."""

import math
from typing import Any

from watchgym.components.carbon.assumptions import (
    DOUBT,
    Assumptions,
    assumed_device,
    grid_doubt,
    joules_per_flop,
)
from watchgym.components.carbon.devices import Device, device_count, find_device
from watchgym.components.carbon.grid import grid_factor
from watchgym.components.carbon.records import Record
from watchgym.core.errors import UsageError

USUAL_HARDWARE = "A100"
_TOKENS_PER_PARAMETER = 20
_FINETUNING_TOKENS = 1e8


class Working:
    """One record's sums. `doubts` has the half-width that each assumption adds to the result's logarithm."""

    def __init__(self, record: Record, assumptions: Assumptions) -> None:
        self.record, self._assumptions = record, assumptions
        self.imputed: dict[str, Any] = {}
        self.doubts: dict[str, float] = {}
        self.notes: list[str] = []
        self.device = find_device(record.hardware, assumptions.devices) if record.hardware else None

    def grid(self) -> float:
        record, assumptions = self.record, self._assumptions
        if record.grid_kg_per_kwh:
            return record.grid_kg_per_kwh
        if record.region:
            try:
                return self._impute("grid_kg_per_kwh", grid_factor(record.region), DOUBT["local_grid"])
            except UsageError as error:
                self._note(str(error))
        return self._impute("grid_kg_per_kwh", assumptions.grid, grid_doubt(assumptions))

    def size(self) -> float:
        record = self.record
        assert record.size is not None
        is_stated = record.active_parameters or record.parameters
        return record.size if is_stated else self._impute("parameters", record.size)

    def stated_hours(self) -> float | None:
        """Device hours, if the record gives the time and something of the hardware."""
        record = self.record
        if record.device_hours or not record.hours:
            return record.device_hours
        if count := record.devices or device_count(record.hardware or ""):
            return record.hours * count
        # Compute says more than the time of an unknown number of devices does.
        return None if record.compute else record.hours * self._impute("devices", 1)

    def guessed_flop(self) -> float:
        size = self.size()
        tokens = _FINETUNING_TOKENS if self.record.origin == "finetune" else _TOKENS_PER_PARAMETER * size
        return 6 * size * (self.record.tokens or self._impute("tokens", tokens)) * (self.record.epochs or 1)

    def hours_for(self, flop: float) -> float:
        if self.device and self.device.peak_tflops is None:
            self._note(f"{self.device.name} has no known peak")
            self.device = None
        mfu = self.record.mfu or self._impute("mfu", self._assumptions.mfu)
        device = self._device()
        return flop * joules_per_flop(device, mfu) / device.power_w / 3600

    def energy(self, device_hours: float) -> float:
        power = self.record.power_w or self._impute("power_w", self._device().power_w)
        return device_hours * power / 1000 * (self.record.pue or self._impute("pue", self._assumptions.pue))

    def _device(self) -> Device:
        if self.device:
            return self.device
        if self.record.hardware and not find_device(self.record.hardware, self._assumptions.devices):
            self._note(f"unknown hardware {self.record.hardware!r}")
        assumed = assumed_device(self._assumptions, USUAL_HARDWARE)
        self.imputed["hardware"], self.doubts["hardware"] = assumed.name, math.log(DOUBT["hardware"])
        return assumed

    def _impute(self, field: str, value: float, doubt: float | None = None) -> float:
        self.imputed[field], self.doubts[field] = value, math.log(doubt or DOUBT[field])
        return value

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
