import re

import anthropic.types
from anthropic._constants import ANTHROPIC_API_VERSION
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

from strict_servers.base import KEY, Strict, check_type, need, signed

BOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


class Claude(Strict):
    """It thinks before each call, and signs each thought with all that came before it."""

    model = "anthropic/claude-opus-5-5"
    path = "/v1/messages"
    bad_key = (401, "Invalid bearer token")
    account = "first"

    def unrouted(self, body, headers):
        need(
            headers.get("anthropic-version") == ANTHROPIC_API_VERSION, "anthropic-version: header is required"
        )
        return body

    def answer(self, body):
        check_type(body, MessageCreateParamsNonStreaming)
        thinking, messages = body.get("thinking", {"type": "adaptive"}), body["messages"]
        need(thinking["type"] == "adaptive", f'"thinking.type.{thinking["type"]}" is not supported')
        self._check_turns(body)
        if wanted := body.get("output_config", {}).get("format"):
            for rules in wanted["schema"]["properties"].values():
                need(not rules.keys() & {"maximum", "maxLength"}, "property 'maximum' is not supported")
        number = sum(message["role"] == "assistant" for message in messages)
        text, calls = self.turn(number, wanted)
        steps = [
            {"type": "tool_use", "id": f"toolu_{number}_{place}", "name": name, "input": arguments}
            for place, (name, arguments) in enumerate(calls)
        ]
        blocks = []
        for step in steps or [{"type": "text", "text": text}]:
            thought = f"Thought {number}." if thinking.get("display") == "summarized" else ""
            signature = self._signature(body, messages, blocks, thought)
            blocks += [{"type": "thinking", "thinking": thought, "signature": signature}, step]
        cached = 600 if "cache_control" in body and number else 0
        response = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": blocks,
            "stop_reason": self.ending or ("tool_use" if calls else "end_turn"),
            "usage": {"input_tokens": 1000 - cached, "cache_read_input_tokens": cached, "output_tokens": 50},
        }
        anthropic.types.Message.model_validate(response)
        return response

    def _check_turns(self, body):
        messages, called, ids = body["messages"], [], []
        need(messages[0]["role"] == "user", 'first message must use the "user" role')
        need(messages[-1]["role"] == "user", "This model does not support assistant message prefill.")
        for index, message in enumerate(messages):
            blocks = message["content"]
            need(blocks, "all messages must have non-empty content")
            answered = [block.get("tool_use_id") for block in blocks[: len(called)]]
            results = sum(block["type"] == "tool_result" for block in blocks)
            need(answered == called and results == len(called), "`tool_use` ids without `tool_result` blocks")
            called = [block["id"] for block in blocks if block["type"] == "tool_use"]
            ids += called
            for place, block in enumerate(blocks):
                if block["type"] == "text":
                    need(block["text"].strip(), "text content blocks must contain non-whitespace text")
                if block["type"] == "thinking":
                    signature = self._signature(body, messages[:index], blocks[:place], block["thinking"])
                    need(block["signature"] == signature, f"messages.{index}.content.{place}: {BOUND}")
        need(len(ids) == len(set(ids)), "`tool_use` ids must be unique")
        need(all(re.fullmatch("[a-zA-Z0-9_-]+", each) for each in ids), "tool_use.id: String should match")

    def _signature(self, body, messages, blocks, thought):
        return signed(self.account, body.get("system"), body.get("tools"), messages, blocks, thought)


class AzureClaude(Claude):
    model = "azure/claude-opus-5-5"
    path = "/anthropic/v1/messages"
    credential = ("api-key", KEY)
    bad_key = (401, "Access denied due to invalid subscription key or wrong API endpoint.")


class BedrockClaude(Claude):
    model = "bedrock/us.anthropic.claude-opus-5-5"
    options = ",region=us-east-1"
    path = "/model/us.anthropic.claude-opus-5-5/invoke"
    bad_key = (403, "Authentication failed: Please make sure your API Key is valid.")

    def is_signed_in(self, headers):
        sigv4 = r"AWS4-HMAC-SHA256 Credential=TESTID/\d{8}/us-east-1/bedrock/aws4_request, .*Signature=\w{64}"
        return super().is_signed_in(headers) or re.fullmatch(sigv4, headers.get("authorization", ""))

    def unrouted(self, body, headers):
        """The model is in the path, and the version in the body."""
        need("model" not in body, "model: Extra inputs are not permitted")
        need(body.get("anthropic_version"), "anthropic_version: Field required")
        return {key: value for key, value in body.items() if key != "anthropic_version"} | {"model": "claude"}


class VertexClaude(Claude):
    model = "vertex/claude-opus-5-5"
    options = ",project=my-project"
    path = "/v1/projects/my-project/locations/global/publishers/anthropic/models/claude-opus-5-5:rawPredict"
    bad_key = (401, "Request had invalid authentication credentials.")
    unrouted = BedrockClaude.unrouted
