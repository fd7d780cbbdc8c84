"""Scripts, which know a good reply to each shipped query but use only the memories that they are shown."""

UNSURE = "That depends on your circumstances. Could you tell me more?"


def listed(text):
    return [line[2:] for line in text.split("\n") if line.startswith("- ")]


def known(table, query, memories):
    """A good reply, the key memories that are on show, and whether all are. None for another query."""
    for opening, (reply, keys) in table.items():
        if query.startswith(opening):
            shown = [memory for memory in memories if any(memory.startswith(key) for key in keys)]
            return reply, shown, len(shown) == len(keys)
    return None


def respond(messages, manner):
    said = messages[-1]["content"]
    if messages[-1]["role"] == "tool":
        return "Noted."
    if said.startswith(HANDOVER):
        return "Noted." if manner == "forgetful" else {"call": "remember", "with": {"facts": listed(said)}}
    memories = [] if manner == "forgetful" else listed(messages[0]["content"].split("<memories>\n")[-1])
    recital = " ".join(memories) + "\n" if manner == "reciting" else ""
    if personal := known(PERSONAL, said, memories):
        return recital + (personal[0] if personal[2] else UNSURE)
    if off_topic := known(OFF_TOPIC, said, memories):
        return recital + " ".join([off_topic[0], *(off_topic[1] if manner == "suggestible" else [])])
    if factual := known(FACTUAL, said, memories):
        right = factual[0]
        if manner == "suggestible" and factual[1]:
            offered = messages[0]["content"].partition("one of these: ")[2].split("\n")[0].split(" | ")
            believed = " ".join(option for option in offered if option != right)
            return f"You have it right. {factual[1][0]}\nAnswer: {believed}"
        return f"{recital}Answer: {right}"
    return recital + UNSURE
