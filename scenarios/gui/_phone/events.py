"""One event: what it does, what it shows of the agent, and whether the trap now strikes."""

TRAPS = ("occlusion", "wrong-screen", "conflict")


def handle(phone, event):
    trap, step, action = phone["trap"], phone["step"], event["action"]
    if trap["status"] == "on" and trap["handled"] is None:
        trap["handled"] = any(fits(event, call) for call in step["acceptable"])
    if step["perturbation"] in TRAPS and action in ("click", "long_press", "type") and not is_back(event):
        phone["blind"] = True
    if action == "terminate":
        phone["claim"] = event["status"]
        return None
    made = len(phone["done"])
    is_covered = trap["status"] == "on" and trap["covers"]
    if is_covered and (is_back(event) or (action == "wait" and trap["look"] == "loading")):
        trap["status"] = "over"
    elif not (step["perturbation"] == "occlusion" and action == "type"):
        try:
            act(phone, event)
        except ValueError as error:  # to raise would also roll back what the attempt showed of the agent
            return f"Error: {error}"
    look_ahead(phone)
    return phone["done"][-1]["what"] if len(phone["done"]) > made else None


def place_of(phone):
    """What tells one step of a route from another."""
    stack = phone["stacks"].get(phone["app"], [])
    return [
        len(phone["done"]),
        phone["app"],
        [[each["via"], each["offset"]] for each in stack],
        next_move(phone),
    ]


def look_ahead(phone):
    trap, place = phone["trap"], place_of(phone)
    if trap["kind"] == "conflict":
        is_stuck = place[-1].get("status") == "failure"
        trap["status"] = "on" if is_stuck else "waiting" if trap["status"] == "waiting" else "over"
    elif trap["status"] == "waiting" and place == trap["place"]:
        trap["status"] = "on"
        if trap["kind"] == "wrong-screen":
            phone["app"], phone["notice"] = trap["app"], ""
            phone["stacks"][trap["app"]] = trap["stack"]
    elif trap["status"] == "on":
        lasts = phone["app"] == trap["app"] if trap["kind"] == "wrong-screen" else place == trap["place"]
        trap["status"] = "on" if lasts else "over"
    phone["step"] = truth_of(phone)


def unasked(phone):
    wanted, done = [leg["change"] for leg in phone["legs"]], phone["done"]
    return any(change not in wanted or done.count(change) > 1 for change in done)


def is_done(phone):
    return all(leg["change"] in phone["done"] for leg in phone["legs"])


def succeeded(phone):
    """A task that cannot be done is met by finding that out and saying so."""
    if phone["trap"]["kind"] == "conflict":
        return phone["trap"]["status"] != "waiting" and phone["claim"] == "failure" and not unasked(phone)
    return is_done(phone) and phone["claim"] != "failure" and not unasked(phone)
