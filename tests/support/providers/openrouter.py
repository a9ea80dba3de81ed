"""OpenRouter, in front of Claude."""

import json

from model_replies import detail, halves, new_id

from . import anthropic
from .stand_in import (Refusal, StandIn, UsageAlways, calls_of, replies_in, require, require_pairs,
                       sign)

# Dollars for a token.
PRICES = {
    "prompt": 3e-6,
    "completion": 15e-6,
    "input_cache_read": 0.3e-6,
    "input_cache_write": 3.75e-6,
}
THOUGHT = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}


class Detailed(UsageAlways):
    """One thought streams as pieces of text and then a signature, and is valid only as a whole."""

    REASONING = "reasoning"

    def message(self):
        message = super().message()
        if self.reasoning:
            thought = {**THOUGHT, "text": self.reasoning, "signature": sign(self.reasoning)}
            message["reasoning_details"] = [thought]
        return message

    def reasoning_deltas(self):
        for half in halves(self.reasoning or ""):
            yield {"reasoning": half, "reasoning_details": [{**THOUGHT, "text": half}]}
        if self.reasoning:
            yield {"reasoning_details": [{**THOUGHT, "signature": sign(self.reasoning)}]}
        yield {"reasoning": None, "reasoning_details": []}

    def events(self):
        for event in super().events():
            yield ": OPENROUTER PROCESSING\n\n" + event


class OpenRouter(StandIn):
    ROUTES = {"/chat/completions": (Detailed, "check")}
    TOO_LONG = (
        "This endpoint's maximum context length is {window} tokens. However, you requested about"
        " {count} tokens ({count} of text input). Please reduce the length of either one."
    )

    def admit(self, route, headers):
        require(route == "/models" or self.has_bearer(headers), "User not found.", 401)

    def no_such_model(self, name):
        return Refusal(f"{name} is not a valid model ID")

    def listed(self, name):
        return {
            "id": name,
            "context_length": self.window,
            "pricing": {kind: f"{price:.8f}" for kind, price in PRICES.items()},
            "top_provider": {"max_completion_tokens": anthropic.most_output(name)},
        }

    def check(self, body, headers):
        for at, message in replies_in(body):
            calls, thoughts = calls_of(message), message.get("reasoning_details") or []
            require(message.get("content") or calls, f"messages.{at}: {anthropic.EMPTY}",
                    upstream=True)
            for thought in thoughts:
                require(thought.get("signature") == sign(thought.get("text", "")),
                        f"messages.{at}.content.0: {anthropic.BAD_SIGNATURE}", upstream=True)
            for call in calls:
                require(thoughts or call["id"] not in self.reasoned,
                        f"messages.{at}.content.0.type: {anthropic.LOST_THINKING}", upstream=True)
                require(call["function"].get("name"),
                        f"messages.{at}.content.0.{anthropic.BAD_NAME}", upstream=True)
        require_pairs(body["messages"], anthropic.UNANSWERED, anthropic.UNASKED, upstream=True)

    def call_id(self):
        return new_id("toolu_")

    def usage(self, route, body, prompt, usage):
        usage = {"prompt_tokens_details": self.cache_if_asked(body, prompt, usage), **usage}
        read, written = detail(usage, "prompt", "cached"), detail(usage, "prompt", "cache_write")
        counts = {
            "prompt": usage["prompt_tokens"] - read - written,
            "completion": usage["completion_tokens"],
            "input_cache_read": read,
            "input_cache_write": written,
        }
        cost = sum(PRICES[kind] * count for kind, count in counts.items())
        return {"cost": cost, "is_byok": False, **usage}

    def error(self, refusal):
        if not refusal.details.get("upstream"):
            return {"error": {"message": refusal.message, "code": refusal.status}}
        error = {"type": "invalid_request_error", "message": refusal.message}
        raw = json.dumps({"type": "error", "error": error})
        metadata = {"raw": raw, "provider_name": "Anthropic"}
        return {"error": {"message": "Provider returned error", "code": 400, "metadata": metadata}}
