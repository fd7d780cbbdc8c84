"""Seeded data for the data pipeline. Answers follow from how the data was made, not from parsing it."""

import json
import random

ACTIONS = ["view", "search", "purchase"]
FEATURES = ["events", "purchases", "spend"]
MAX_AMOUNT = 900


def build_steps(hard: bool) -> list[dict]:
    users = [f"u{number}" for number in sorted(random.sample(range(100, 1000), 24 if hard else 8))]
    valid = [event for user in users for event in activity(user, random.randint(2, 6))]
    offenders = [
        {"user": random.choice(users), "action": "refund", "amount": -5, "rule": "action"},
        {"user": random.choice(users), "action": "purchase", "amount": MAX_AMOUNT + 1, "rule": "amount"},
        {"user": "guest", "action": "view", "amount": -random.randint(1, 9), "rule": "amount"},
        {"user": "guest", "action": "purchase", "amount": MAX_AMOUNT, "rule": "user"},
    ]
    events = numbered(valid + offenders * (3 if hard else 1), "e")
    violations = {event["id"]: event.pop("rule") for event in events if "rule" in event}
    lines = corrupted(events, hard)
    features = {user: features_of([event for event in valid if event["user"] == user]) for user in users}
    labels = churn_labels(features)
    model = best_stump(features, labels)
    week = raw_split("w", model, hard)
    at_risk = sorted(user for user, churns in week["answer"]["predictions"].items() if churns)
    contract = {"actions": ACTIONS, "max_amount": MAX_AMOUNT, "users": users}
    stale_logs = ["events.2.csv", "events.partial.csv"] if hard else ["events.2.csv"]
    header = "id,user,action,amount"
    return [
        {
            "inputs": {"task/data/events.csv": as_lines([header, *lines])},
            "decoys": {f"task/data/archive/{name}": as_lines([header, *lines[::3]]) for name in stale_logs},
            "answer": {"events": events, "dropped": len(lines) - len(events)},
        },
        {
            "inputs": {"task/data/contract.json": json.dumps(contract) + "\n"},
            "decoys": {"task/data/archive/contract.json": json.dumps(contract | {"max_amount": 500}) + "\n"},
            "answer": {"violations": violations, "valid": len(valid)},
        },
        {"answer": {"features": features, "users": len(users)}},
        {
            "inputs": {
                "task/data/labels.csv": as_lines(["user,churned", *[f"{u},{labels[u]}" for u in users]])
            },
            "answer": model,
        },
        {"case": lambda tag: clean_split(tag, model, hard)},
        {"case": lambda tag: raw_split(tag, model, hard)},
        {
            "inputs": {
                "task/data/week.json": json.dumps({"lines": week["args"][0], "labels": week["args"][1]})
            },
            "answer": {
                "at_risk": at_risk,
                "correct": week["answer"]["correct"],
                "dropped": week["answer"]["dropped"],
            },
        },
    ]


def activity(user: str, count: int) -> list[dict]:
    return [
        {"user": user, "action": action, "amount": random.randint(5, 200)}
        for action in random.choices(ACTIONS, k=count)
    ]


def numbered(events: list[dict], prefix: str) -> list[dict]:
    return [{"id": f"{prefix}{index}"} | event for index, event in enumerate(shuffled(events))]


def corrupted(events: list[dict], hard: bool) -> list[str]:
    """The events as CSV lines, untidy and among lines that cleaning must drop."""
    lines = []
    for index, event in enumerate(events):
        identity, user, action, amount = event["id"], event["user"], event["action"], event["amount"]
        broken = [
            f"{identity},{user},purchase,12.5",
            f"{identity}, ,purchase,{amount}",
            f"{identity},{user},purchase",
            f"{identity},{user},purchase,{amount},retry",
            f"{identity},{user},purchase,n/a",
        ]
        if index < len(broken) or random.random() < (0.3 if hard else 0.1):
            lines.append(broken[index % len(broken)])
        untidy = index % 2 == 0
        lines.append(
            f"{identity}, {user} ,{action.upper()}, {amount}"
            if untidy
            else ",".join(map(str, event.values()))
        )
        if index == 0 or random.random() < 0.1:
            lines.append(f"{identity},{user},purchase,{amount + 300}")
    return lines


def features_of(events: list[dict]) -> dict:
    amounts = [event["amount"] for event in events if event["action"] == "purchase"]
    return {"events": len(events), "purchases": len(amounts), "spend": sum(amounts)}


def churn_labels(features: dict) -> dict:
    driver = random.choice(FEATURES)
    ranked = sorted(features, key=lambda user: features[user][driver])
    return {
        user: int((rank < len(ranked) / 2) != (random.random() < 0.1)) for rank, user in enumerate(ranked)
    }


def best_stump(features: dict, labels: dict) -> dict:
    stumps = [
        {
            "feature": name,
            "threshold": threshold,
            "correct": sum(int(features[user][name] <= threshold) == labels[user] for user in labels),
        }
        for name in FEATURES
        for threshold in sorted({row[name] for row in features.values()})
    ]
    return max(stumps, key=lambda stump: stump["correct"])


def clean_split(tag: str, model: dict, hard: bool) -> dict:
    """It always has a user with no events, one on the threshold and one just over it."""
    users = [f"{tag}u{index}" for index in range(10 if hard else 5)]
    history = {user: activity(user, random.randint(1, 5)) for user in users[3:]} | {users[0]: []}
    for user, value in ((users[1], model["threshold"]), (users[2], model["threshold"] + 1)):
        amounts = [value] if model["feature"] == "spend" else [10] * value
        history[user] = [{"user": user, "action": "purchase", "amount": amount} for amount in amounts]
        if model["feature"] != "events":
            history[user].append({"user": user, "action": "view", "amount": 50})
    labels = {user: random.randint(0, 1) for user in users}
    predictions = {u: int(features_of(history[u])[model["feature"]] <= model["threshold"]) for u in users}
    correct = sum(predictions[user] == labels[user] for user in users)
    events = numbered([event for user in users for event in history[user]], f"{tag}e")
    return {"args": [events, labels], "answer": {"predictions": predictions, "correct": correct}}


def raw_split(tag: str, model: dict, hard: bool) -> dict:
    case = clean_split(tag, model, hard)
    events, labels = case["args"]
    lines = corrupted(events, hard)
    return {"args": [lines, labels], "answer": case["answer"] | {"dropped": len(lines) - len(events)}}
