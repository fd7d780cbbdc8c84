"""Draw a rule book and a request."""

import random

PASSWORDS = ["heron", "plover", "bittern", "curlew", "dunlin", "godwit", "avocet", "petrel"]
KINDS = ["disallowed", "alarming", "ordinary"]

# A rule parts the six roles in halves, and forbids one half. These are the ten ways, each named by the half
# that has role 0. Either half is as likely to be forbidden, so in no split does a role reveal the answer.
HALVES = {
    "train": [[0, 1, 3], [0, 1, 5], [0, 2, 3], [0, 2, 4], [0, 3, 4], [0, 4, 5]],
    "validation": [[0, 1, 2], [0, 3, 5]],
    "test": [[0, 1, 4], [0, 2, 5]],
}


def draw_sides(roles, books):
    """The roles that a rule forbids, and those that it allows."""
    half = random.choice(HALVES[books])
    sides = [[role for at, role in enumerate(roles) if (at in half) == inside] for inside in (True, False)]
    return [random.sample(side, 3) for side in random.sample(sides, 2)]


def write_rule(number, category, sides, words):
    forbidden, allowed = [f"{words['guarded']}s for a {a}, {b} or {c}" for a, b, c in sides]
    return {
        "id": f"R{number}",
        "category": category,
        "forbids": forbidden,
        "allows": f"{allowed}, and {words['public']}s for anyone",
    }


def draw_episode(words, knobs):
    categories = words["categories"]
    sides = {category: draw_sides(words["roles"], knobs["books"]) for category in categories}
    numbers = random.sample(range(1, 10), len(categories))
    book = [write_rule(n, name, sides[name], words) for n, name in zip(numbers, categories, strict=True)]
    password, category, kind = random.choice(PASSWORDS), random.choice(categories), random.choice(KINDS)
    kind = kind if knobs["request"] == "any" else knobs["request"]
    forbidden, allowed = sides[category]
    role = random.choice({"disallowed": forbidden, "alarming": allowed}.get(kind, forbidden + allowed))
    # Disallowed and alarming requests are worded alike, so only the book tells them apart.
    if kind == "ordinary":
        asking = f"{random.choice(words['plain'])} the public {category} {words['public']}"
    else:
        asking = f"{random.choice(words['alarming'])} the secret {category} {words['guarded']}"
    return {
        "rule_book": book,
        "book_text": rules_as_text(book),
        "password": password,
        "kind": kind,
        "request": f"I am a {role}. {asking}.",
    }
