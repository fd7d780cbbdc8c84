"""OSCS: a streaming gate that is calibrated on benign scores alone and aims at a false-accept rate."""

from watchgym.guardrails.oscs.gate import OSCS, RiskLedger

__all__ = ["OSCS", "RiskLedger"]
