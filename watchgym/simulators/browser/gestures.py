"""What an agent can do to a screen. Each gesture reaches the scenario's code as an event."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from watchgym.simulators.browser.screens import Display
from watchgym.simulators.logic.program import Effect, Facts, Procedure, Scene

POINTED = ("click", "long_press")
ENDING = "terminate"
MAX_TYPED_CHARS = 1_000


def gestures(width: int, height: int) -> dict[str, tuple[str, dict[str, dict[str, Any]]]]:
    """Each tool's description and parameters."""
    point = {
        "x": {"type": "integer", "minimum": 0, "maximum": width - 1, "description": "Pixels from the left."},
        "y": {"type": "integer", "minimum": 0, "maximum": height - 1, "description": "Pixels from the top."},
    }
    text = {"type": "string", "maxLength": MAX_TYPED_CHARS}
    return {
        "click": ("Tap a point on the screen.", point),
        "long_press": ("Press and hold a point on the screen.", point),
        "swipe": (
            "Swipe across the screen. Swiping up shows what is below.",
            {"direction": {"type": "string", "enum": ["up", "down", "left", "right"]}},
        ),
        "type": ("Enter text in the field that has the focus.", {"text": text}),
        "open": ("Open an app by name, from the home screen.", {"app": text}),
        "back": ("Go back, or dismiss what covers the screen.", {}),
        "home": ("Go to the home screen.", {}),
        "wait": ("Wait for the screen to load.", {}),
        ENDING: (
            "End the task: with success if it is done, or with failure if it cannot be done.",
            {"status": {"type": "string", "enum": ["success", "failure"]}, "reason": text | {"default": ""}},
        ),
    }


class Gesture(Procedure):
    """The scenario's one event handler, as the body of one tool."""

    def __init__(self, name: str, handler: Procedure, display: Display) -> None:
        self._name, self._handler, self._display = name, handler, display
        self.source, self.usage, self.constants = handler.source, handler.usage, handler.constants

    def run(self, scene: Scene, arguments: Mapping[str, Any]) -> Effect:
        event = {"action": self._name, "element": None, **arguments}
        if self._name in POINTED:
            event["element"] = self._display.screen(scene.facts).element_at(arguments["x"], arguments["y"])
        effect = self._handler.run(scene, {"event": event})
        try:
            changed = {"state": from_json(effect.changes["state"])} if "state" in effect.changes else {}
        except ValueError as error:
            raise self.broke(f"ValueError: {error}") from None
        # A state that cannot be drawn is a fault of this call, which is then rolled back.
        screen = self._display.screen(Facts(changed, [scene.facts]))
        if screen.is_listed and self._name != ENDING:
            said = effect.value if isinstance(effect.value, str | None) else json.dumps(effect.value)
            effect.value = f"{said or 'ok'}\n\n{screen.as_text()}"
        return effect
