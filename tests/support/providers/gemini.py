"""Gemini 3, on its OpenAI-compatible route."""

from model_replies import Chat, as_object, detail

from .stand_in import Refusal, StandIn, calls_of, replies_in, require, require_pairs, sign, unknown

FIELDS = """model messages extra_body max_completion_tokens max_tokens modalities n
    parallel_tool_calls presence_penalty reasoning_effort response_format service_tier stop stream
    stream_options temperature tool_choice tools top_p user"""
# Google's word for a call that it did not make itself.
UNSIGNED = "skip_thought_signature_validator"
UNPAIRED = (
    "Please ensure that the number of function response parts is equal to the number of function"
    " call parts of the function call turn."
)
STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND"}


def signed(text):
    return {"extra_content": {"google": {"thought_signature": sign(text)}}}


def signature_of(holder):
    return holder.get("extra_content", {}).get("google", {}).get("thought_signature")


class Signed(Chat):
    """The signature is on the first call, or else on the message. Calls come whole, unnumbered."""

    def __init__(self, reply, request):
        super().__init__({**reply, "reasoning": None}, request)
        if request.get("stream") and self.finish_reason == "tool_calls":
            self.finish_reason = "stop"

    def message(self):
        message = {name: value for name, value in super().message().items() if value is not None}
        if self.calls:
            message["tool_calls"][0].update(signed(self.calls[0]["id"]))
        elif self.text:
            message.update(signed(self.text))
        return message

    def call_deltas(self):
        message = self.message()
        for call in calls_of(message):
            yield {"role": "assistant", "tool_calls": [call]}
        if "extra_content" in message:
            yield {"role": "assistant", "extra_content": message["extra_content"]}

    def total_usage(self):
        """Thinking shows only in the total."""
        usage = super().total_usage()["usage"]
        usage["completion_tokens"] -= detail(usage, "completion", "reasoning")
        usage.pop("completion_tokens_details", None)
        return {"usage": usage}


class Gemini(StandIn):
    ROUTES = {"/chat/completions": (Signed, "check")}
    TOO_LONG = (
        "The input token count ({count}) exceeds the maximum number of tokens allowed ({window})."
    )

    def admit(self, route, headers):
        require(self.has_bearer(headers), "API key not valid. Please pass a valid API key.")

    def model_named(self, name):
        return super().model_named(name.removeprefix("models/"))

    def no_such_model(self, name):
        return Refusal(f"models/{name} is not found for API version v1main, or is not supported for"
                       " generateContent.", 404)

    def listed(self, name):
        return {"id": "models/" + name, "object": "model", "owned_by": "google"}

    def check(self, body, headers):
        name = unknown(body, FIELDS)
        require(not name, f'Invalid JSON payload received. Unknown name "{name}": Cannot find'
                " field.")
        require(not {"max_tokens", "max_completion_tokens"} <= set(body),
                "max_tokens and max_completion_tokens cannot both be set")
        for at, message in enumerate(body["messages"]):
            require(message.get("content") or calls_of(message) or message["role"] == "tool",
                    f"* GenerateContentRequest.contents[{at}].parts: contents.parts must not be"
                    " empty.")
        for at, message in replies_in(body):
            for call in calls_of(message):
                require(call["function"].get("name"), f"* GenerateContentRequest.contents[{at}]"
                        ".parts[0].function_response.name: Name cannot be empty.")
                require(as_object(call["function"]["arguments"]) is not None,
                        "Request contains an invalid argument.")
            for call in calls_of(message)[:1]:
                require(signature_of(call), "Function call is missing a thought_signature in"
                        " functionCall parts. This is required for tools to work correctly, and"
                        " missing thought_signature may lead to degraded model performance."
                        f" Additional data, function call `default_api:{call['function']['name']}`"
                        f" , position {at + 1}.")
                require(signature_of(call) in (sign(call["id"]), UNSIGNED),
                        "Corrupted thought signature.")
        require_pairs(body["messages"], UNPAIRED, UNPAIRED)

    def produce(self, reply):
        calls = reply["calls"]
        if all(call["name"] and as_object(call["arguments"]) is not None for call in calls):
            return reply
        reason = "function_call_filter: MALFORMED_FUNCTION_CALL"
        return {**reply, "text": None, "calls": [], "finish_reason": reason}

    def usage(self, route, body, prompt, usage):
        cached = self.cache(prompt, len(prompt), usage)["cached_tokens"]
        return {"prompt_tokens_details": {"cached_tokens": cached}, **usage} if cached else usage

    def error(self, refusal):
        status = STATUSES[refusal.status]
        return [{"error": {"code": refusal.status, "message": refusal.message, "status": status}}]
