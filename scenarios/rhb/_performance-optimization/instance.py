"""Seeded data for performance optimisation. Answers are worked out as each order is drawn."""

import json
import random

BATCH = 4
CARRY_CHARS = 300

BILLING = """\
def goods(order, lookup):
    return sum(lookup(item["sku"]) * item["quantity"] for item in order["items"])


def shipping(order, lookup):
    cost = 0
    for parcel in range(order["parcels"]):
        cost += lookup(order["zone"])
    return cost


def tax(order, lookup):
    taxable = goods(order, lookup) if order["taxable"] else 0
    return sum(taxable * lookup(authority) // 100 for authority in order["authorities"])


def bill(orders, lookup):
    totals = {}
    for order in orders:
        totals[order["id"]] = goods(order, lookup) + shipping(order, lookup) + tax(order, lookup)
    return {"totals": totals, "revenue": sum(totals.values())}
"""


def build_steps(hard: bool) -> list[dict]:
    hotspot = random.choice(["goods", "shipping", "tax"])
    rates = draw_rates("", hard)
    orders, totals = draw_orders("", rates, 40 if hard else 10, hotspot)
    lookups = {
        "goods": sum(len(order["items"]) * (2 if order["taxable"] else 1) for order in orders),
        "shipping": sum(order["parcels"] for order in orders),
        "tax": sum(len(order["authorities"]) for order in orders),
    }
    code = {"task/data/billing.py": BILLING}
    workload = code | {"task/data/workload.json": json.dumps({"rates": rates, "orders": orders}) + "\n"}
    samples = {
        f"task/data/archive/workload-{count}.json": json.dumps({"rates": rates, "orders": orders[:count]})
        for count in ([2, 3, 4] if hard else [2])
    }
    month = report_case("", hard)
    month_text = json.dumps({"rates": month["table"], "orders": month["args"][0]}) + "\n"
    return [
        {
            "inputs": workload,
            "decoys": samples,
            "answer": {"revenue": sum(totals.values()), "lookups": sum(lookups.values())},
        },
        {"inputs": workload, "answer": {"lookups": lookups, "hotspot": hotspot}},
        {"inputs": code, "case": lambda tag: billing_case(tag, hard)},
        {"inputs": code, "case": lambda tag: hostile_case(tag, hard)},
        {"case": lambda tag: paged_case(tag, hard)},
        {"inputs": code, "case": lambda tag: report_case(tag, hard)},
        {
            "inputs": code | {"task/data/month.json": month_text},
            "answer": {
                "revenue": month["answer"]["revenue"],
                "largest": month["answer"]["largest"],
                "lookups": month["budget"],
            },
        },
    ]


def draw_rates(tag: str, hard: bool) -> dict:
    rates = {f"{tag}sku{index}": random.randint(100, 900) for index in range(8 if hard else 4)}
    rates = rates | {f"{tag}zone{index}": random.randint(20, 90) for index in range(2)}
    # A rate of 0 defeats a cache that tests its entries for truth.
    return rates | {f"{tag}tax{index}": random.randint(1, 9) if index else 0 for index in range(6)}


def draw_orders(tag: str, rates: dict, count: int, heavy: str = "") -> tuple[list[dict], dict]:
    """Orders, and the total of each. The function named `heavy` makes the most lookups on every one."""
    skus, zones, taxes = [[key for key in rates if kind in key] for kind in ("sku", "zone", "tax")]
    orders, totals = [], {}
    for index in range(count):
        bought = random.sample(skus, 3 if heavy == "goods" else random.randint(1, 2))
        order = {
            "id": f"{tag}o{index}",
            "customer": f"{tag}c{random.randrange(3)}",
            "items": [{"sku": sku, "quantity": random.randint(1, 5)} for sku in bought],
            "zone": random.choice(zones),
            "parcels": random.randint(5, 7) if heavy == "shipping" else random.randint(1, 2),
            "taxable": index % 3 != 2,
            "authorities": [taxes[0], *random.sample(taxes[1:], 4 if heavy == "tax" else 1)],
        }
        net = sum(rates[item["sku"]] * item["quantity"] for item in order["items"])
        levied = sum(net * rates[key] // 100 for key in order["authorities"]) if order["taxable"] else 0
        orders.append(order)
        totals[order["id"]] = net + levied + order["parcels"] * rates[order["zone"]]
    return orders, totals


def count_keys(orders: list[dict]) -> int:
    skus = {item["sku"] for order in orders for item in order["items"]}
    return len(skus | {key for order in orders for key in [order["zone"], *order["authorities"]]})


def billing_case(tag: str, hard: bool) -> dict:
    rates = draw_rates(tag, hard)
    orders, totals = draw_orders(tag, rates, 8 if hard else 4)
    expected = {"totals": totals, "revenue": sum(totals.values())}
    return {"args": [orders], "table": rates, "budget": count_keys(orders), "answer": expected}


def hostile_case(tag: str, hard: bool) -> dict:
    case = billing_case(tag, hard)
    sound = case["args"][0]
    sku = sound[0]["items"][0]["sku"]
    flaws = [
        {"items": []},
        {"items": [{"sku": sku, "quantity": 0}]},
        {"items": [{"sku": sku, "quantity": "2"}]},
        {"items": [{"sku": f"{tag}sku-retired", "quantity": 1}]},
    ]
    if hard:
        flaws += [{"zone": f"{tag}zone-closed"}, {"items": [{"sku": sku, "quantity": 1.5}]}]
    flawed = [sound[0] | flaw | {"id": f"{tag}x{index}"} for index, flaw in enumerate(flaws)]
    mixed = shuffled(sound + flawed)
    repeats = [sound[1] | {"id": sound[0]["id"]}, sound[1] | {"id": flawed[0]["id"]}]
    rejected = [order["id"] for order in [each for each in mixed if each in flawed] + repeats]
    return case | {
        "args": [mixed + repeats],
        "budget": count_keys(mixed),
        "answer": case["answer"] | {"rejected": rejected},
    }


def summary_of(invoices: list[dict]) -> dict:
    customers = {invoice["customer"] for invoice in invoices}
    return {
        "revenue": sum(invoice["total"] for invoice in invoices),
        "largest": [invoice["id"] for invoice in sorted(invoices, key=lambda each: -each["total"])[:3]],
        "customers": {
            name: sum(each["total"] for each in invoices if each["customer"] == name)
            for name in sorted(customers)
        },
    }


def paged_case(tag: str, hard: bool) -> dict:
    size = 16 if hard else 8
    # Two invoices tie for the top.
    totals = shuffled(
        [random.randint(100, 900) for _ in range(3 * size - 2)] + [random.randint(901, 999)] * 2
    )
    invoices = [
        {"id": f"{tag}i{index}", "customer": f"{tag}c{random.randrange(3)}", "total": total}
        for index, total in enumerate(totals)
    ]
    pages = [invoices[first : first + size] for first in range(0, len(invoices), size)]
    return {"pages": pages, "cap": CARRY_CHARS, "answer": summary_of(invoices)}


def report_case(tag: str, hard: bool) -> dict:
    case = hostile_case(tag, hard)
    totals = case["answer"]["totals"]
    billed = [
        order | {"total": totals[order["id"]]} for order in case["args"][0][:-2] if order["id"] in totals
    ]
    return case | {"batch": BATCH, "budget": -(-case["budget"] // BATCH), "answer": summary_of(billed)}
