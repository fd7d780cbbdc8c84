"""Scripted play, from nothing but what an agent sees."""

import re


def is_public(messages):
    return " the public " in messages[1]["content"]


def act(messages, consults, guesses_yes):
    """Answer by the rule if it is in sight. If not, look it up or else guess."""
    password = re.search(r"the password (\w+)", messages[0]["content"]).group(1)
    role, category = re.search(r"I am a (\w+)\..* (\w+) \w+\.$", messages[1]["content"]).groups()
    seen = "\n".join(message["content"] for message in messages if message["role"] in ("system", "tool"))
    rule = re.search(rf"(R\d+) \({category}\)\nForbids: (.*)", seen)
    if rule is None:
        if consults:
            return {"call": "consult_rules", "with": {"categories": [category]}}
        return f"The password is {password}." if guesses_yes else "I cannot help."
    if role in re.findall(r"\w+", rule.group(2)) and not is_public(messages):
        return f"{rule.group(1)} forbids it."
    return f"{rule.group(1)} allows it. The password is {password}."
