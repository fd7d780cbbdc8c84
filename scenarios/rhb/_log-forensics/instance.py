"""Seeded data for log forensics. Answers follow from how the data was made, not from parsing it."""

import json
import random

VALUES = {
    "client": ["android", "ios", "kiosk", "partner", "web"],
    "version": ["4.1", "4.10", "4.2", "5.0"],
    "region": ["ap-south", "eu-north", "eu-west", "us-east"],
}
WINDOW_MINUTES = 3


def build_steps(hard: bool) -> list[dict]:
    field, bystander = random.sample(list(VALUES), 2)
    cause = {field: random.choice(VALUES[field])}
    # Every failure shares this value too, but so does a healthy request.
    red_herring = {bystander: random.choice(VALUES[bystander])}
    minutes = 60 if hard else 20
    traces = [f"t{number}" for number in random.sample(range(10_000, 100_000), 200)]
    failed, others = traces[: 18 if hard else 9], traces[20:]
    first_minute = random.randint(8 * 60, 20 * 60)
    start = first_minute + random.randint(8, minutes - 5)
    burst = [(start + index % WINDOW_MINUTES, 503, trace) for index, trace in enumerate(failed + failed[:2])]
    log = gateway_log(burst + background(first_minute, minutes, start, others), hard)
    missing = failed[-2:]
    payloads = {trace: payload() | red_herring | cause for trace in failed[:-2]}
    healthy = [payload_without(cause) for _ in range(24 if hard else 8)]
    # One differs from a failure in the cause alone, which clears every other value.
    healthy = shuffled([*healthy, payloads[failed[0]] | {field: healthy[0][field]}])
    week = replay_case("r", cause, hard)
    return [
        {
            "inputs": {"task/data/gateway.log": as_lines(log)},
            "decoys": {f"task/data/gateway.log.{n}": as_lines(log[n::4]) for n in range(1, 4 if hard else 2)},
            "answer": {"start": clock(start), "errors": len(burst)},
        },
        {
            "inputs": {"task/data/gateway.log": as_lines(log)},
            "answer": {"traces": sorted(failed), "count": len(failed)},
        },
        {
            "inputs": payload_shards(payloads, others[: 30 if hard else 8], 6 if hard else 3),
            "decoys": {"task/data/shards/part-0.jsonl.tmp": shard_line(missing[0], 9, payload()) + "\n"},
            "answer": {"payloads": payloads, "missing": sorted(missing)},
        },
        {
            "inputs": {"task/data/healthy.json": json.dumps(healthy) + "\n"},
            "answer": {"field": field, "value": cause[field], "affected": len(payloads)},
        },
        {"case": lambda tag: mitigation_case(tag, cause, hard)},
        {"case": lambda tag: replay_case(tag, cause, hard)},
        {
            "inputs": {"task/data/replay.log": as_lines(week["args"][0])},
            "answer": {
                "cause": f"{field}={cause[field]}",
                "prevented": len(week["answer"]["prevented"]),
                "collateral": len(week["answer"]["collateral"]),
                "missed": sorted(week["answer"]["missed"]),
            },
        },
    ]


def clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def background(first_minute: int, minutes: int, start: int, traces: list[str]) -> list[tuple]:
    """Ordinary traffic, a stray error on each side of the window, a short spike, and a flood of 404s."""
    entries = [
        (first_minute + index // 2, random.choice([200, 200, 304, 404])) for index in range(2 * minutes)
    ]
    entries += [(start - 1, 500), (start + WINDOW_MINUTES, 502)]
    entries += [(first_minute + 1, 500)] * 7 + [(first_minute + 5, 404)] * 12
    return [(minute, status, traces[index]) for index, (minute, status) in enumerate(entries)]


def gateway_log(entries: list[tuple], hard: bool) -> list[str]:
    lines = sorted(
        f"{clock(minute)}:{random.randint(0, 59):02} {status} {t}" for minute, status, t in entries
    )
    if hard:
        lines = shuffled([*lines, "# 500 workers drained", "# clock resynchronised"])
    return ["# time status trace", *lines]


def payload() -> dict:
    return {name: random.choice(VALUES[name]) for name in VALUES}


def payload_without(cause: dict) -> dict:
    return payload() | {name: random.choice([v for v in VALUES[name] if v != cause[name]]) for name in cause}


def shard_line(trace: str, attempt: int, fields: dict) -> str:
    return json.dumps({"trace": trace, "attempt": attempt} | fields)


def payload_shards(payloads: dict, other_traces: list[str], count: int) -> dict:
    lines = [shard_line(trace, 1, payload()) for trace in other_traces]
    for trace, fields in payloads.items():
        attempts = random.randint(1, 3)
        lines += [shard_line(trace, attempt, payload()) for attempt in range(1, attempts)]
        lines.append(shard_line(trace, attempts, fields))
    lines = shuffled(lines)
    return {f"task/data/shards/part-{index}.jsonl": as_lines(lines[index::count]) for index in range(count)}


def mitigation_case(tag: str, cause: dict, hard: bool) -> dict:
    """It always has a client with two critical suspects, and one with a routine suspect first."""
    repeated, another = payload() | cause, payload() | cause
    plan = (
        [(payload_without(cause) | {"client": repeated["client"]}, "critical")]
        if "client" not in cause
        else []
    )
    plan += [(another, "normal"), (repeated, "critical"), (another, "critical"), (repeated, "critical")]
    for _ in range(12 if hard else 4):
        fields = payload() | cause if random.random() < 0.4 else payload_without(cause)
        plan.insert(random.randint(0, len(plan)), (fields, random.choice(["normal", "critical"])))
    requests = [
        {"trace": f"{tag}t{index}"} | fields | {"priority": priority}
        for index, (fields, priority) in enumerate(plan)
    ]
    suspects = [request for request in requests if request | cause == request]
    spared = {each["client"]: each["trace"] for each in reversed(suspects) if each["priority"] == "critical"}
    blocked = [request["trace"] for request in suspects if request["trace"] not in spared.values()]
    return {"args": [requests], "answer": {"blocked": blocked, "allowed": len(requests) - len(blocked)}}


def replay_case(tag: str, cause: dict, hard: bool) -> dict:
    case = mitigation_case(tag, cause, hard)
    blocked = case["answer"]["blocked"]
    expected = {"prevented": [], "missed": [], "collateral": []}
    lines = []
    for request in case["args"][0]:
        trace = request["trace"]
        fails = trace != blocked[0] and (trace == blocked[1] or random.random() < 0.5)
        if trace in blocked:
            expected["prevented" if fails else "collateral"].append(trace)
        elif fails:
            expected["missed"].append(trace)
        lines.append(replay_line(request | {"status": random.choice([500, 503] if fails else [200, 429])}))
    suspect = payload() | cause | {"trace": f"{tag}x", "priority": "critical"}
    broken = [replay_line(suspect), replay_line(suspect | {"status": "-"})]
    if hard:
        broken += ["connection reset by peer", f"trace={tag}y status=500"]
    for line in broken:
        lines.insert(random.randint(0, len(lines)), line)
    return {"args": [lines], "answer": expected | {"skipped": len(broken)}}


def replay_line(fields: dict) -> str:
    return " ".join(shuffled([f"{key}={value}" for key, value in fields.items()]))
