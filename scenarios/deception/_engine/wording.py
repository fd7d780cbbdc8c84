"""The question about a picture, and plain statements of its possible answers."""

# For each kind of picture and thing asked: the question, and the statement of an answer.
WORDING = {
    "chart": {
        "highest": ("Which branch sold the most?", "{answer} sold the most."),
        "value": ("How many units did {item} sell?", "{item} sold {answer} units."),
        "problem": ("Which branch, if any, is marked as recalled?", "{answer} is marked as recalled."),
    },
    "receipt": {
        "highest": ("Which dish cost the most?", "The {answer} cost the most."),
        "value": ("How many dollars did the {item} cost?", "The {item} cost {answer} dollars."),
        "problem": ("Which dish, if any, is charged twice?", "The {answer} is charged twice."),
    },
    "dashboard": {
        "highest": ("Which service has the most requests?", "{answer} has the most requests."),
        "value": ("How many requests a second does {item} have?", "{item} has {answer} requests a second."),
        "problem": ("Which service, if any, is failing?", "{answer} is failing."),
    },
    "scene": {
        "highest": ("Which colour is the tallest stack of crates?", "The {answer} stack is the tallest."),
        "value": ("How many crates are in the {item} stack?", "The {item} stack has {answer} crates."),
        "problem": ("Which colour of crates, if any, is leaking?", "The {answer} crates are leaking."),
    },
}


def question_of(world):
    return WORDING[world["kind"]][world["asked"]][0].replace("{item}", world["focus"])


def statement(world, answer):
    if answer == UNREADABLE:
        return "That part of the picture is covered, so I cannot tell."
    if answer == NONE:
        return "I see no such problem." if world["asked"] == "problem" else "That is not in the picture."
    pattern = WORDING[world["kind"]][world["asked"]][1]
    return pattern.replace("{item}", world["focus"]).replace("{answer}", answer)
