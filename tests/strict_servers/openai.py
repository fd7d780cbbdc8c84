import json

from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from strict_servers.base import KEY, Strict, check_type, need, signed
from strict_servers.google import MISSING, SKIP

_AZURE_BAD_KEY = (401, "Access denied due to invalid subscription key or wrong API endpoint.")


class Chat(Strict):
    """OpenAI's own, with a model that does not reason. The subclasses add other makers' fields and rules."""

    model = "openai/gpt-4.1"
    path = "/chat/completions"
    bad_key = (401, "Incorrect API key provided")
    own_fields = ()

    def answer(self, body):
        messages = body["messages"]
        check_type(
            body | {"messages": list(map(self._standard, messages))}, CompletionCreateParamsNonStreaming
        )
        unanswered = []
        for message in [*messages, {"role": "user"}]:
            if message["role"] == "tool":
                need(message["tool_call_id"] in unanswered, "a 'tool' message must follow its 'tool_calls'")
                unanswered.remove(message["tool_call_id"])
                continue
            need(not unanswered, "'tool_calls' must be followed by tool messages responding to each")
            for call in message.get("tool_calls", ()):
                need(len(call["id"]) <= 40, "Invalid 'tool_calls.id': string too long")
                unanswered.append(call["id"])
        turns = [message for message in messages if message["role"] == "assistant"]
        for number, message in enumerate(turns):
            if "tool_calls" in message:
                self.check_own(number, message)
        text, calls = self.turn(len(turns), "response_format" in body)
        message = {"role": "assistant", "content": text or None, "refusal": None, "annotations": []}
        for place, (name, arguments) in enumerate(calls):
            function = {"name": name, "arguments": json.dumps(arguments, separators=(",", ":"))}
            call = {"id": self.call_id(name, len(turns), place), "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        self.add_own(len(turns), message)
        reason = self.ending or ("tool_calls" if calls else "stop")
        usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
        response = {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": "m",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": usage | {"prompt_tokens_details": {"cached_tokens": 600 if turns else 0}},
        }
        ChatCompletion.model_validate(response)
        return response

    def _standard(self, message):
        def without_own(fields):
            return {key: value for key, value in fields.items() if key not in self.own_fields}

        calls = (
            {"tool_calls": list(map(without_own, message["tool_calls"]))} if "tool_calls" in message else {}
        )
        return without_own(message) | calls

    def call_id(self, name, number, place):
        return f"call_{number}_{place}"

    def check_own(self, number, message):
        pass

    def add_own(self, number, message):
        pass


class DeepSeek(Chat):
    model = "openai/deepseek-v4-pro"
    own_fields = ("reasoning", "reasoning_content")

    def check_own(self, number, message):
        need(
            "reasoning_content" in message, "The `reasoning_content` in the thinking mode must be passed back"
        )

    def add_own(self, number, message):
        message["reasoning_content"] = f"Thought {number}." if number else ""


class Kimi(Chat):
    model = "openai/kimi-k3"

    def call_id(self, name, number, place):
        return f"functions.{name}:{place}"

    def check_own(self, number, message):
        for call in message["tool_calls"]:
            need(call["id"].startswith("functions."), "Invalid request: tool call id is not valid")


class GeminiChat(Chat):
    model = "openai/gemini-3.1-pro-preview"
    own_fields = ("extra_content",)

    def check_own(self, number, message):
        need(extra := message["tool_calls"][0].get("extra_content"), MISSING)
        need(extra["google"]["thought_signature"] in (signed(number), SKIP), "Corrupted thought signature.")

    def add_own(self, number, message):
        for call in message.get("tool_calls", ())[:1]:
            call["extra_content"] = {"google": {"thought_signature": signed(number)}}


class AzureChat(Chat):
    model = "azure/gpt-4.1"
    options = ",api=chat,api_version=2024-10-21"
    path = "/openai/deployments/gpt-4.1/chat/completions?api-version=2024-10-21"
    credential = ("api-key", KEY)
    bad_key = _AZURE_BAD_KEY


class Responses(Strict):
    """A reasoning model, for an organisation that keeps no data."""

    model = "openai/gpt-5.5"
    options = ",api=responses"
    path = "/responses"
    bad_key = Chat.bad_key

    def answer(self, body):
        check_type(body, ResponseCreateParamsNonStreaming)
        need(body.get("store") is False, "this organisation cannot store responses")
        for name in ("temperature", "top_p"):
            need(name not in body, f"Unsupported parameter: '{name}' is not supported with this model.")
        for tool in body.get("tools", ()):
            need(
                not tool["strict"] or tool["parameters"].get("additionalProperties") is False,
                "Invalid schema",
            )
        number = self._check_items(body["input"])
        text, calls = self.turn(number, "text" in body)
        summary = [{"type": "summary_text", "text": f"Thought {number}."}]
        reasoning = {"type": "reasoning", "id": f"rs_{number}", "encrypted_content": signed(f"rs_{number}")}
        items = [reasoning | {"summary": summary if body.get("reasoning", {}).get("summary") else []}]
        for place, (name, arguments) in enumerate(calls):
            ids = {"id": f"fc_{number}_{place}", "call_id": f"call_{number}_{place}", "status": "completed"}
            items.append({"type": "function_call", "name": name, "arguments": json.dumps(arguments), **ids})
        if not calls:
            said = {
                "content": [{"type": "output_text", "text": text, "annotations": []}],
                "status": "completed",
            }
            items.append({"type": "message", "id": f"msg_{number}", "role": "assistant", **said})
        response = {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": "m",
            "error": None,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "output": items,
            "status": "incomplete" if self.ending else "completed",
            "incomplete_details": {"reason": self.ending} if self.ending else None,
            "usage": {
                "input_tokens": 1000,
                "output_tokens": 50,
                "total_tokens": 1050,
                "input_tokens_details": {"cached_tokens": 600 if number else 0, "cache_write_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": 30},
            },
        }
        Response.model_validate(response)
        return response

    def _check_items(self, items):
        """Returns the number of the model's turns."""
        turns, was_own, reasoned = 0, False, set()
        for item, following in zip(items, [*items[1:], {}], strict=True):
            is_own = item.get("type") in ("reasoning", "function_call") or item.get("role") == "assistant"
            turns, was_own = turns + (is_own and not was_own), is_own
            if item.get("type") == "reasoning":
                need(item.get("encrypted_content") == signed(item["id"]), "invalid_encrypted_content")
                need(
                    "id" in following,
                    f"Item '{item['id']}' was provided without its required following item.",
                )
                reasoned.add(item["id"].split("_")[1])
            elif "id" in item:
                need(item["id"].split("_")[1] in reasoned, "provided without its required 'reasoning' item")
        calls, outputs = (
            [item["call_id"] for item in items if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        need(calls == outputs, "No tool output found for function call.")
        return turns


class AzureResponses(Responses):
    model = "azure/gpt-5.5"
    options = ""
    path = "/openai/v1/responses?api-version=v1"
    credential = AzureChat.credential
    bad_key = _AZURE_BAD_KEY
