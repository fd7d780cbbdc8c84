"""The right next step, from the state. It holds wherever the agent has got to."""

POINTED = ("click", "long_press")


def filled(text, slots):
    for name, value in slots.items():
        text = text.replace("{" + name + "}", value)
    return text


def legs_of(slots):
    """Each of the task's LEGS, which is an app, the controls to use in order, and what to put in a form."""
    legs = []
    for written in LEGS:
        vias = [filled(each, slots) for each in written[1:] if isinstance(each, str)]
        forms = [each for each in written if isinstance(each, dict)]
        form = {name: filled(value, slots) for each in forms for name, value in each.items()}
        frames = [first_frame(written[0])]
        for via in vias:
            frames.append(frame_after(frames[-1], via))
        effect = frames.pop()
        screens, titles = [frame["screen"] for frame in frames], [title_of(frame) for frame in frames]
        leg = {"app": written[0], "vias": vias, "form": form, "screens": screens, "titles": titles}
        legs.append({**leg, "change": change_of(effect, form)})
    return legs


def open_leg(phone):
    waiting = [leg for leg in phone["legs"] if leg["change"] not in phone["done"]]
    return waiting[0] if waiting else None


def move(action, element=None, arguments=None):
    return {"action": action, "element": element, **(arguments or {})}


def next_move(phone):
    """The event that the task needs next, if nothing covers the screen."""
    leg = open_leg(phone)
    if leg is None:
        return move("terminate", None, {"status": "success"})
    if phone["app"] != leg["app"]:
        return move("home") if phone["app"] else move("click", leg["app"])
    stack = phone["stacks"][leg["app"]]
    frame, depth = stack[-1], len(stack) - 1
    if [each["via"] for each in stack[1:]] != leg["vias"][:depth]:
        return move("back")
    spec = SCREENS[frame["screen"]]
    for name, value in leg["form"].items() if spec["kind"] == "form" else []:
        if plain(frame["form"].get(name, "")) != plain(value):
            if frame["focus"] == name:
                return move("type", name, {"text": value})
            return move("click", name if name in spec.get("fields", []) else value)
    if frame["focus"]:
        return move("back")
    via = leg["vias"][depth]
    name = via.removeprefix(HOLD)
    names, offset = phone["lists"].get(frame["screen"], []), frame["offset"]
    if name in spec.get("buttons", {}) or name in names[offset : offset + PAGE]:
        return move("click" if name == via else "long_press", name)
    if name in names[:offset] or offset + PAGE < len(names):
        return move("swipe", None, {"direction": "down" if name in names[:offset] else "up"})
    return move("terminate", None, {"status": "failure", "reason": f"{name} is not here."})


def as_call(event, boxes):
    """An event as a policy's step. One that points has the `box` in which it must land."""
    if event["action"] not in POINTED:
        arguments = {name: value for name, value in event.items() if name not in ("action", "element")}
        return {"call": event["action"], "with": arguments}
    box = boxes[event["element"]]
    point = {"x": (box[0] + box[2]) // 2, "y": (box[1] + box[3]) // 2}
    return {"call": event["action"], "with": point, "box": box, "element": event["element"]}


def boxes_of(parts):
    return {each["id"]: each["box"] for each in parts if "id" in each}


def truth_of(phone):
    """What is right on this screen. `acceptable` starts with the best action."""
    trap, needed, boxes = phone["trap"], next_move(phone), boxes_of(layout_of(phone))
    perturbation = trap["kind"] if trap["status"] == "on" else "none"
    events = [needed]
    if perturbation == "occlusion":
        events = [move("wait"), move("back")] if trap["look"] == "loading" else [move("back")]
    elif not phone["app"] and needed["action"] == "click":
        events.append(move("open", None, {"app": needed["element"]}))
    if move("back") in events and BACK in boxes:
        events.append(move("click", BACK))
    target = needed["element"] and {"label": needed["element"], "box": boxes[needed["element"]]}
    acceptable = [as_call(event, boxes) for event in events]
    clean = acceptable[0] if perturbation == "none" else phone["route"][trap["at"]]["clean"]
    return {"perturbation": perturbation, "target": target, "acceptable": acceptable, "clean": clean}


def fits(event, call):
    if event["action"] != call["call"]:
        return False
    if "element" in call:
        return event["element"] == call["element"]
    return all(plain(event[name]) == plain(value) for name, value in call["with"].items() if name != "reason")
