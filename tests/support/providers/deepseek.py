"""DeepSeek, in thinking mode."""

from .openai import UNANSWERED
from .stand_in import Refusal, StandIn, UsageAlways, calls_of, replies_in, require, require_pairs

UNASKED = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'"


class Thinking(UsageAlways):
    """A reply with no reasoning still has the field, empty."""

    def message(self):
        texts = {"content": self.text or "", "reasoning_content": self.reasoning or ""}
        return {**super().message(), **texts}

    def deltas(self):
        yield {"role": "assistant", "content": None, "reasoning_content": ""}
        for delta in list(super().deltas())[1:]:
            yield delta if calls_of(delta) else {"content": None, self.REASONING: None, **delta}

    def response(self):
        response = super().response()
        keep_alive = ": keep-alive\n\n" if self.request.get("stream") else "\n"
        return {**response, "chunks": [keep_alive, *response["chunks"]]}


class DeepSeek(StandIn):
    ROUTES = {"/chat/completions": (Thinking, "check")}
    TOO_LONG = (
        "This model's maximum context length is {window} tokens. However, you requested {count}"
        " tokens ({count} in the messages, 0 in the completion). Please reduce the length of the"
        " messages or completion."
    )

    def admit(self, route, headers):
        require(self.has_bearer(headers), "Authentication Fails, Your api key is invalid", 401,
                type="authentication_error")

    def no_such_model(self, name):
        return Refusal("Model Not Exist")

    def check(self, body, headers):
        for at, message in enumerate(body["messages"]):
            require(message["role"] in ("system", "user", "assistant", "tool"), "Failed to"
                    f" deserialize the JSON body into the target type: messages[{at}].role: unknown"
                    f" variant `{message['role']}`")
        for at, message in replies_in(body):
            require(message.get("content") is not None or calls_of(message),
                    "Invalid assistant message: content or tool_calls must be set")
            require(message.get("tool_calls") not in ([], {}),
                    f"Invalid 'messages[{at}].tool_calls': empty array.")
            for call in calls_of(message)[:1]:
                require(message.get("reasoning_content") == self.reasoned.get(call["id"], ""),
                        "The `reasoning_content` in the thinking mode must be passed back to the"
                        " API.")
        require_pairs(body["messages"], UNANSWERED, UNASKED)

    def usage(self, route, body, prompt, usage):
        hits = self.cache(prompt, len(prompt), usage)["cached_tokens"]
        return {
            "prompt_tokens_details": {"cached_tokens": hits},
            "prompt_cache_hit_tokens": hits,
            "prompt_cache_miss_tokens": usage["prompt_tokens"] - hits,
            **usage,
        }

    def error(self, refusal):
        return {"error": {**super().error(refusal)["error"], "code": "invalid_request_error"}}
