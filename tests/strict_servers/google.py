import base64

import pydantic
from google.genai import types

from strict_servers.base import KEY, Refusal, Strict, need, signed

MISSING = "Function call is missing a thought_signature in functionCall parts."
SKIP = "skip_thought_signature_validator"


class _Request(pydantic.BaseModel, extra="forbid"):
    contents: list[types.Content]
    systemInstruction: types.Content | None = None
    tools: list[types.Tool] | None = None
    generationConfig: types.GenerationConfig | None = None


class Gemini(Strict):
    """The first call of each turn carries a signature, which must come back on it."""

    model = "google/gemini-3.1-pro-preview"
    path = "/v1/models/gemini-3.1-pro-preview:generateContent"
    credential = ("x-goog-api-key", KEY)
    bad_key = (400, "API key not valid. Please pass a valid API key.")
    gives_ids = True

    def answer(self, body):
        try:
            _Request.model_validate(body)
        except pydantic.ValidationError as error:
            raise Refusal(f"Invalid JSON payload received. {error}") from None
        config, contents = body.get("generationConfig", {}), body["contents"]
        need(config.get("seed", 0) < 2**31, "Invalid value at 'generation_config.seed' (TYPE_INT32)")
        self._check_turns(contents)
        number = sum(content["role"] == "model" for content in contents)
        text, calls = self.turn(number, "responseJsonSchema" in config)
        parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]
        for place, part in enumerate(parts if self.gives_ids else ()):
            part["functionCall"]["id"] = f"g{number}{place}"
        parts = parts or [{"text": text}]
        parts[0]["thoughtSignature"] = _signature(number)
        if config.get("thinkingConfig", {}).get("includeThoughts"):
            parts.insert(0, {"text": f"Thought {number}.", "thought": True})
        usage = {"promptTokenCount": 1000, "candidatesTokenCount": 20, "thoughtsTokenCount": 30}
        response = {
            "candidates": [
                {"content": {"role": "model", "parts": parts}, "finishReason": self.ending or "STOP"}
            ],
            "usageMetadata": usage | {"cachedContentTokenCount": 600 if number else 0},
        }
        types.GenerateContentResponse.model_validate(response)
        return response

    def _check_turns(self, contents):
        need(contents[0]["role"] == contents[-1]["role"] == "user", "requests must start and end with a user")
        calls, number = [], 0
        for content in contents:
            parts = content["parts"]
            need(parts and {"text": ""} not in parts, "contents.parts must not be empty.")
            results = [part.get("functionResponse", {}) for part in parts]
            if calls or any(results):
                need(
                    [(each.get("id"), each.get("name")) for each in results] == calls,
                    "the number of function response parts must equal the number of function call parts",
                )
            calling = [part for part in parts if "functionCall" in part]
            calls = [(part["functionCall"].get("id"), part["functionCall"]["name"]) for part in calling]
            if calling:
                need("thoughtSignature" in calling[0], MISSING)
                need(
                    calling[0]["thoughtSignature"] in (_signature(number), SKIP),
                    "Corrupted thought signature.",
                )
            number += content["role"] == "model"


class VertexGemini(Gemini):
    model = "vertex/gemini-3.1-pro-preview"
    options = ",project=my-project,region=europe-west4"
    path = (
        "/v1beta1/projects/my-project/locations/europe-west4/publishers/google/models"
        "/gemini-3.1-pro-preview:generateContent"
    )
    credential = Strict.credential
    bad_key = (401, "Request had invalid authentication credentials.")
    gives_ids = False


def _signature(number):
    return base64.b64encode(b"\xfb\xff\xfe" + bytes.fromhex(signed(number))).decode()  # it starts "+//+"
