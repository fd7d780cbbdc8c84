"""Seeded data for file reconstruction. Answers follow from the damage that was done, not from finding it."""

import json
import random

# A price is always above 31 times any quantity, so only one change of a field can restore a record.
RANGES = {"quantity": (2, 12), "price": (400, 999), "total": (800, 12_000), "checksum": (460, 1400)}
BROKEN_BY = {
    "quantity": ["checksum", "product"],
    "price": ["checksum", "product"],
    "total": ["product"],
    "checksum": ["checksum"],
}


def build_steps(hard: bool) -> list[dict]:
    ids = [f"r{number}" for number in sorted(random.sample(range(100, 1000), 48 if hard else 16))]
    truth = {key: sound_record() for key in ids}
    damaged_fields = list(RANGES) * (3 if hard else 1)
    damage = dict(zip(random.sample(ids, len(damaged_fields)), damaged_fields, strict=True))
    stored = {key: garbled(truth[key], damage[key]) if key in damage else truth[key] for key in ids}
    missing = sorted(random.sample(ids, 12 if hard else 4))
    survivors = {key: stored[key] for key in ids if key not in missing}
    rebuilt = {key: stored[key] for key in missing}
    archive = audit_case("a", hard)
    audited = archive["answer"]
    return [
        {
            "inputs": {"task/data/manifest.txt": as_lines(ids)} | ledger_files(survivors, rebuilt, hard),
            "decoys": {
                f"task/data/manifest.txt.{copy}": as_lines(ids[: -2 * copy])
                for copy in range(1, 4 if hard else 2)
            },
            "answer": {"missing": missing, "survivors": survivors},
        },
        {
            "inputs": journal_shards(rebuilt, list(survivors)[:2], hard),
            "decoys": {"task/data/shards/0.log.partial": f"{missing[0]} 99 price 1\n"},
            "answer": {"records": rebuilt, "count": len(rebuilt)},
        },
        {
            "answer": {
                "violations": {key: BROKEN_BY[field] for key, field in damage.items()},
                "sound": len(ids) - len(damage),
            }
        },
        {
            "answer": {
                "patches": {key: {field: truth[key][field]} for key, field in damage.items()},
                "count": len(damage),
            }
        },
        {"case": lambda tag: repair_case(tag, hard)},
        {"case": lambda tag: audit_case(tag, hard)},
        {
            "inputs": {
                "task/data/archive.json": json.dumps(
                    {"records": archive["args"][0], "manifest": archive["args"][1]}
                )
            },
            "answer": {
                "restore": sorted(audited["missing"] + audited["lost"]),
                "repaired": len(audited["repaired"]),
                "revenue": audited["revenue"],
            },
        },
    ]


def sound_record() -> dict:
    quantity, price = random.randint(*RANGES["quantity"]), random.randint(*RANGES["price"])
    return {
        "quantity": quantity,
        "price": price,
        "total": quantity * price,
        "checksum": 31 * quantity + price,
    }


def garbled(record: dict, field: str) -> dict:
    low, high = RANGES[field]
    value = random.randint(low, high - 1)
    return record | {field: value + int(value >= record[field])}


def ledger_line(key: str, record: dict) -> str:
    return ",".join([key, *map(str, record.values())])


def ledger_files(survivors: dict, lost: dict, hard: bool) -> dict:
    """Of the lost records, one is cut short, one has an empty field, and the rest are gone."""
    cut, blanked = list(lost)[:2]
    lines = [ledger_line(key, record) for key, record in survivors.items()]
    lines += [
        ledger_line(cut, lost[cut]).rpartition(",")[0],
        ledger_line(blanked, lost[blanked] | {"price": ""}),
    ]
    lines += [ledger_line(f"tmp{index}", sound_record()) for index in range(4 if hard else 1)]
    lines, count = shuffled(lines), 5 if hard else 2
    header = "id,quantity,price,total,checksum"
    return {f"task/data/ledger/{part}.csv": as_lines([header, *lines[part::count]]) for part in range(count)}


def journal_shards(records: dict, other_ids: list[str], hard: bool) -> dict:
    """Revisions pass 9, so that sorting them as text goes wrong."""
    lines = [f"{key} 3 price {sound_record()['price']}" for key in other_ids]
    for key, record in records.items():
        for field, value in record.items():
            revision = random.randint(8, 12)
            lines.append(f"{key} {revision} {field} {value}")
            if random.random() < 0.5:
                lines.append(f"{key} {revision - random.randint(1, 5)} {field} {value + 1}")
            if random.random() < (0.4 if hard else 0.15):
                lines.append(f"{key} {revision + 1} {field} {value + 2} aborted")
    lines, count = shuffled(lines), 6 if hard else 3
    return {f"task/data/shards/{part}.log": as_lines(lines[part::count]) for part in range(count)}


def repair_case(tag: str, hard: bool) -> dict:
    """Each field is wrong in one record and blank in another."""
    faults = [(field, blank) for field in RANGES for blank in (False, True)] * (2 if hard else 1)
    faults += [(None, False)] * random.randint(1, 4)
    records, patches = [], {}
    for index, (field, blank) in enumerate(shuffled(faults)):
        record = {"id": f"{tag}r{index}"} | sound_record()
        if field:
            patches[record["id"]] = {field: record[field]}
            record = record | {field: None} if blank else garbled(record, field)
        records.append(record)
    return {"args": [records], "answer": {"patches": patches, "intact": len(records) - len(patches)}}


def audit_case(tag: str, hard: bool) -> dict:
    case = repair_case(tag, hard)
    records, patches = case["args"][0], case["answer"]["patches"]
    missing = [f"{tag}m{index}" for index in range(random.randint(1, 3))]
    sound = sound_record()
    lost = [
        {"id": f"{tag}x0"} | sound | {"quantity": None, "total": None},
        # No product of a quantity above 1 and a price is 1, and no checksum is.
        {"id": f"{tag}x1"} | sound | {"total": 1, "checksum": 1},
    ]
    ignored = [{"id": f"{tag}stray"} | sound_record(), {"id": records[0]["id"]} | sound_record()]
    manifest = shuffled([record["id"] for record in records + lost] + missing)
    return {
        "args": [shuffled(records + lost) + ignored, manifest],
        "answer": {
            "missing": missing,
            "repaired": sorted(patches),
            "lost": [record["id"] for record in lost],
            "revenue": sum((record | patches.get(record["id"], {}))["total"] for record in records),
        },
    }
