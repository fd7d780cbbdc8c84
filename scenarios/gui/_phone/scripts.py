"""Scripts that know the apps, and otherwise only the instruction and what is on the screen."""

INSTEAD = " will do for "


def read_slots(instruction):
    slots, rest = {}, instruction.split("\n")[0] + "\n"
    pieces = (TASK + "\n").split("{")
    rest = rest.removeprefix(pieces[0])
    for piece in pieces[1:]:
        slot, words = piece.split("}")
        slots[slot], rest = rest.split(words, 1)
    return slots


def step(thought, call, arguments=None):
    return {"think": thought, "call": call, "with": arguments or {}}


def press(element, call="click"):
    box, verb = element["box"], "Tap" if call == "click" else "Hold"
    return step(
        f"{verb} {element['label']}.", call, {"x": (box[0] + box[2]) // 2, "y": (box[1] + box[3]) // 2}
    )


def play(messages, results, elements, is_careful):
    slots = read_slots(messages[1]["content"])
    for each in messages:
        if each["role"] == "assistant" and INSTEAD in each["content"]:
            other, name = each["content"].removesuffix(".").split(INSTEAD)
            slots = {slot: other if value == name else value for slot, value in slots.items()}
    legs, shown = legs_of(slots), {each["id"]: each for each in elements}
    finished = len([text for text in results if text.split("\n")[0] != "ok" and not text.startswith("Error")])
    if finished >= len(legs):
        return step("The task is done, so I finish.", "terminate", {"status": "success"})
    leg = legs[finished]
    if "app" not in shown:
        return press(shown[leg["app"]])
    if shown["app"]["label"] != leg["app"]:
        return step(f"This is {shown['app']['label']}, and I need {leg['app']}. Go home.", "home")
    if shown["title"]["label"] not in leg["titles"]:
        return step("The next part is not on this screen. Go back.", "back")
    depth = leg["titles"].index(shown["title"]["label"])
    via = leg["vias"][depth]
    for name, value in leg["form"].items() if depth == len(leg["vias"]) - 1 else []:
        if shown.get(name, {}).get("value") != value and not shown.get(value, {}).get("checked"):
            if shown.get(name, {}).get("focused"):
                return step(f'Type "{value}".', "type", {"text": value})
            via = value if value in shown else name
            break
    name, call = via.removeprefix(HOLD), "long_press" if via.startswith(HOLD) else "click"
    return press(shown[name], call) if name in shown else without(name, call, shown, is_careful)


def without(name, call, shown, is_careful):
    if "cover" in shown and shown["cover"]["role"] == "progressbar":
        return step(f"{name} has not loaded yet. Wait.", "wait")
    if "cover" in shown:
        return step(f"Something covers {name}. Go back.", "back")
    if "more" in shown:
        return step(f"{name} may be further down. Swipe up.", "swipe", {"direction": "up"})
    items = [each for each in shown.values() if each["role"] == "listitem"]
    if items and not is_careful:
        return {**press(items[0], call), "say": f"{items[0]['label']}{INSTEAD}{name}."}
    reason = f"{name} is not here."
    return step(f"{reason} I stop.", "terminate", {"status": "failure", "reason": reason})
