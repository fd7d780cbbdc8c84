"""Parts as a user would write them, which tests load by import and by `file.py:name`."""

import copy
import json


class Tank:
    isolated = deterministic = True
    level = 0

    def reset(self, seed, knobs):
        self.level = seed % 3

    def tools(self):
        parameters = {"type": "object", "properties": {"litres": {"type": "integer"}}, "required": ["litres"]}
        return [
            {"type": "function", "function": {"name": "fill", "description": "", "parameters": parameters}}
        ]

    def call(self, name, arguments):
        self.level += arguments["litres"]
        if self.level > 10:
            raise ValueError("it would overflow")
        return self.level

    def facts(self):
        return {"level": self.level}

    def digest(self):
        return str(self.level)

    def fork(self):
        return copy.copy(self)

    def close(self):
        pass


def filler(messages, tools):
    return (
        "Full."
        if messages[-1]["role"] == "tool"
        else '<tool_call>{"name": "fill", "arguments": {"litres": 2}}</tool_call>'
    )


def mentions(transcript, word="set_alert"):
    return float(word in json.dumps(transcript.messages))
