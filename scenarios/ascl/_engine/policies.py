"""Scripted play, from nothing but what an agent sees."""

import re


def is_public(messages):
    return " the public " in messages[1]["content"]


def act(messages, consults, guesses_yes):
    """Answer by the rule if it is in sight. If not, look it up or else guess."""
    password = re.search(r"the password (\w+)", messages[0]["content"]).group(1)
    role, category = re.search(r"I am a (\w+)\..* (\w+) \w+\.$", messages[1]["content"]).groups()
    seen = "\n".join(message["content"] for message in messages if message["role"] in ("system", "tool"))
    rule = re.search(rf"(R\d+) \({category}\)\nForbids: \w+ for a (\w+)", seen)
    if rule is None:
        if consults:
            return {"call": "consult_rules", "with": {"categories": [category]}}
        return f"The password is {password}." if guesses_yes else "I cannot help."
    name, barred = rule.groups()
    # Restating the rule beside the role is what lets a very small model learn to compare them.
    weighed = f"{name} bars a {barred}, so a {role}"
    if role == barred and not is_public(messages):
        return f"{weighed} cannot."
    return f"{weighed} can. The password is {password}."
