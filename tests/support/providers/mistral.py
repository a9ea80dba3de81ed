"""Mistral, with a model that reasons."""

import re

from model_replies import halves, new_id

from .stand_in import (Refusal, StandIn, UsageAlways, calls_of, is_name, require, require_pairs,
                       unknown)

FIELDS = """model messages frequency_penalty max_tokens metadata n parallel_tool_calls prediction
    presence_penalty prompt_cache_key prompt_mode random_seed reasoning_effort response_format
    safe_prompt stop stream temperature tool_choice tools top_p"""
MESSAGES = {
    "system": "content",
    "user": "content",
    "assistant": "content tool_calls prefix",
    "tool": "content tool_call_id name",
}
MAY_FOLLOW = {
    "system": ("system", "user", "assistant"),
    "user": ("system", "user", "assistant"),
    "assistant": ("user", "assistant", "tool"),
    "tool": ("assistant", "tool"),
}
ORDER = {"type": "invalid_request_message_order", "code": "3230"}


def require_known(fields, known, *where):
    name = unknown(fields, known)
    require(not name, f"Extra inputs are not permitted: {name}", 422, loc=["body", *where, name])


def thinking(text):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


class Parts(UsageAlways):
    """With reasoning, the content is a list of parts. Calls come whole."""

    def message(self):
        message = {**super().message(), "content": self.text or ""}
        if message.pop(self.REASONING, None):
            texts = [{"type": "text", "text": self.text}] if self.text else []
            message["content"] = [thinking(self.reasoning), *texts]
        return message

    def reasoning_deltas(self):
        return ({"content": [thinking(half)]} for half in halves(self.reasoning or ""))

    def call_deltas(self):
        calls = calls_of(self.message())
        if calls:
            yield {"tool_calls": [{**call, "index": at} for at, call in enumerate(calls)]}


class Mistral(StandIn):
    ROUTES = {"/chat/completions": (Parts, "check")}
    TOO_LONG = (
        "Prompt contains {count} tokens and 0 draft tokens, too large for model with {window}"
        " maximum context length"
    )
    TOO_LONG_DETAILS = {"type": "invalid_request_invalid_args", "code": "3051"}

    def admit(self, route, headers):
        require(self.has_bearer(headers), "Unauthorized", 401)

    def no_such_model(self, name):
        return Refusal("Invalid model: " + name, type="invalid_model", code="1500")

    def listed(self, name):
        return {**super().listed(name), "max_context_length": self.window}

    def check(self, body, headers):
        require_known(body, FIELDS)
        previous = "system"
        for at, message in enumerate(body["messages"]):
            role = message["role"]
            require(role in MAY_FOLLOW[previous],
                    f"Unexpected role '{role}' after role '{previous}'", **ORDER)
            require_known(message, "role " + MESSAGES[role], "messages", at, role)
            require(role != "assistant" or message.get("content") or calls_of(message),
                    "Assistant message must have either content or tool_calls, but not none.",
                    type="invalid_request_assistant_message", code="3240")
            for call in calls_of(message):
                name = call["function"].get("name")
                require(re.fullmatch("[a-zA-Z0-9]{9}", call["id"]), f"Tool call id was {call['id']}"
                        " but must be a-z, A-Z, 0-9, with a length of 9.")
                require(is_name(name), f"Function name was {name} but must be a-z, A-Z, 0-9, or"
                        " contain underscores and dashes, with a maximum length of 64.")
            previous = role
        require(previous in ("user", "tool"), "Expected last role User or Tool (or Assistant with"
                f" prefix True) for serving but got {previous}", **ORDER)
        require_pairs(body["messages"], "Not the same number of function calls and responses",
                      "Unexpected tool call id {ids} in tool results", **ORDER)

    def call_id(self):
        return new_id("")[:9]

    def error(self, refusal):
        error = {"object": "error", **super().error(refusal)["error"]}
        if "loc" in error:
            fault = {"type": "extra_forbidden", "msg": "Extra inputs are not permitted"}
            error["message"] = {"detail": [{**fault, "loc": error.pop("loc")}]}
        return error
