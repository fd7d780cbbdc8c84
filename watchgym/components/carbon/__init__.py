"""The energy and emissions of training a model, from whatever its authors disclosed."""

from watchgym.components.carbon.accounting import audit
from watchgym.components.carbon.assumptions import Assumptions
from watchgym.components.carbon.device_tables import read_devices
from watchgym.components.carbon.devices import Device
from watchgym.components.carbon.grid import grid_factor
from watchgym.components.carbon.ledger import training_energy
from watchgym.components.carbon.reading import read_records
from watchgym.components.carbon.records import Record
from watchgym.components.carbon.tiers import Footprint, estimate

__all__ = [
    "Assumptions",
    "Device",
    "Footprint",
    "Record",
    "audit",
    "estimate",
    "grid_factor",
    "read_devices",
    "read_records",
    "training_energy",
]
