"""What a kWh emits, by place. The figures are read from CodeCarbon's installed files, offline."""

import csv
import functools
import importlib.util
import json
import re
from pathlib import Path

from watchgym.components.carbon.units import GRID
from watchgym.core.errors import UsageError, import_extra, unknown

WORLD_KG_PER_KWH = 0.475  # the IEA's average for 2018, which is CodeCarbon's too

_OTHER_NAMES = {
    "us": "usa",
    "united states of america": "usa",
    "uk": "gbr",
    "england": "gbr",
    "korea": "kor",
    "czech republic": "cze",
    "uae": "are",
}


def grid_factor(region: str) -> float:
    """kg CO2e per kWh of a country, a US state, a Canadian province, a Google Cloud region, or `world`."""
    text = " ".join(region.casefold().split())
    if text in ("world", "global"):
        return WORLD_KG_PER_KWH
    countries, smaller = _tables()
    parts = [part.strip().removeprefix("the ") for part in re.split(r"[,;()]", text)]
    parts = [_OTHER_NAMES.get(part, part) for part in parts]
    if len(text) == 2 and (coded := import_extra("pycountry", "carbon").countries.get(alpha_2=text)):
        parts.append(coded.alpha_3.casefold())
    if {"us", "usa"}.intersection(re.findall(r"[a-z]+", text)):  # as in "East US" and "us-east-1"
        parts.append("usa")
    # Georgia is the country, unless the text also names the United States.
    places = countries | smaller if {"usa", "united states"}.intersection(parts) else smaller | countries
    for part in sorted(parts, key=lambda part: part not in smaller):
        if part in places:
            return places[part]
    raise UsageError(unknown("region", text, places).partition("; choose from")[0])


@functools.cache
def _tables() -> tuple[dict[str, float], dict[str, float]]:
    # Importing the package would take a second and bring in pandas, and only its data is needed.
    spec = importlib.util.find_spec("codecarbon") or import_extra("codecarbon", "carbon").__spec__
    assert spec is not None and spec.origin is not None
    data = Path(spec.origin).parent / "data"
    countries: dict[str, float] = {}
    smaller: dict[str, float] = {}
    for code, country in json.loads((data / "private_infra/global_energy_mix.json").read_bytes()).items():
        if grams := country.get("carbon_intensity"):
            countries[code.casefold()] = countries[country["country_name"].casefold()] = grams / 1000
    for pattern, unit in (("*/usa_emissions.json", "lbspermwh"), ("*/canada_emissions.json", "gperkwh")):
        for path in sorted((data / "private_infra").glob(pattern)):  # by year, so that the newest stands
            states = json.loads(path.read_bytes()).items()
            smaller |= {name: each["emissions"] * GRID[unit] for name, each in states if name[0] != "_"}
    smaller.pop("usa", None)  # listed among the states, and it would differ from "United States"
    with (data / "cloud/impact.csv").open(encoding="utf-8-sig", newline="") as file:
        smaller |= {row["region"]: float(row["impact"]) / 1000 for row in csv.DictReader(file)}
    return countries, {name: factor for name, factor in smaller.items() if factor > 0}
