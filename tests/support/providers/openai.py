"""OpenAI, with a reasoning model of GPT-5.4 or later."""

from model_replies import Chat, Responses, new_id

from .stand_in import Refusal, StandIn, calls_of, is_name, require, require_pairs, sign, unknown

SHARED = """model metadata moderation parallel_tool_calls prompt_cache_key prompt_cache_options
    prompt_cache_retention safety_identifier service_tier store stream stream_options temperature
    tool_choice tools top_logprobs top_p user """
CHAT = SHARED + """messages audio frequency_penalty logit_bias logprobs max_completion_tokens
    max_tokens modalities n prediction presence_penalty reasoning_effort response_format seed stop
    verbosity web_search_options"""
RESPONSES = SHARED + """input background client_metadata context_management conversation include
    instructions max_output_tokens max_tool_calls previous_response_id prompt reasoning text
    truncation"""
ITEMS = {
    "message": ("role content", "id status phase"),
    "reasoning": ("summary", "id status content encrypted_content"),
    "function_call": ("call_id name arguments", "id status caller namespace"),
    "function_call_output": ("call_id output", "id status"),
}
EFFORTS = ("none", "low", "medium", "high", "xhigh")
UNANSWERED = (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each"
    " 'tool_call_id'. The following tool_call_ids did not have response messages: {ids}"
)
UNASKED = (
    "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with"
    " 'tool_calls'."
)


def require_known(fields, known, where=""):
    name = unknown(fields, known)
    require(not name, f"Unknown parameter: '{where}{name}'.", code="unknown_parameter")


def require_fields(fields, needed, where):
    for name in needed.split():
        message = f"Missing required parameter: '{where}{name}'."
        require(fields.get(name) is not None, message, code="missing_required_parameter")


def require_name(name, where):
    require(name, f"Invalid '{where}': empty string. Expected a string with minimum length 1, but"
            " got an empty string instead.", param=where, code="empty_string")
    require(is_name(name), f"Invalid '{where}': string does not match pattern. Expected a string"
            " that matches the pattern '^[a-zA-Z0-9_-]+$'.", param=where, code="invalid_value")


def require_array(value, where):
    require(isinstance(value, list), f"Invalid type for '{where}': expected an array of objects,"
            " but got an object instead.", param=where, code="invalid_type")


def check_sampling(body, effort):
    require(effort in (None, *EFFORTS), f"Unsupported value: '{effort}' is not supported with the"
            f" '{body['model']}' model.", code="unsupported_value")
    for name in ("temperature", "top_p"):
        require(effort == "none" or body.get(name) in (None, 1), f"Unsupported parameter: '{name}'"
                " is not supported with this model.", param=name, code="unsupported_parameter")


def kind_of(item):
    return item.get("type", "message")


def check_message(item, where):
    if isinstance(item["content"], str):
        return
    require_array(item["content"], where + "content")
    for part in item["content"]:
        require(part["type"].startswith("input_") != (item["role"] == "assistant"),
                f"Invalid value: '{part['type']}'.", param=where + "content", code="invalid_value")


def check_reasoning(item, following, body, where):
    require_array(item["summary"], where + "summary")
    name, encrypted = item.get("id"), item.get("encrypted_content")
    require(encrypted or body.get("store") is not False, f"Item with id '{name}' not found. Items"
            " are not persisted when `store` is set to false. Try again with `store` set to true,"
            " or remove this item from your input.", 404, param="input")
    require(not (encrypted and name) or encrypted == sign(name), "The encrypted content for item"
            f" {name} could not be verified.", code="invalid_encrypted_content")
    is_output = following.get("role") == "assistant" or kind_of(following).endswith("_call")
    require(is_output or kind_of(following) == "reasoning", f"Item '{name}' of type 'reasoning' was"
            " provided without its required following item.", param="input")


def check_items(body):
    items, seen = body["input"], set()
    for at, item in enumerate(items):
        kind, where, name = kind_of(item), f"input[{at}].", item.get("id") or ""
        if kind not in ITEMS:
            continue
        require_fields(item, ITEMS[kind][0], where)
        require_known(item, " ".join(("type", *ITEMS[kind])), where)
        require(not name or name not in seen, f"Duplicate item found with id {name}. Remove"
                " duplicate items from your input and try again.", param="input")
        seen.add(name)
        reasoning = name.partition("_after_")[2]
        require(not reasoning or reasoning in seen, f"Item '{name}' of type '{kind}' was provided"
                f" without its required 'reasoning' item: '{reasoning}'.", param="input")
        if kind == "message":
            check_message(item, where)
        elif kind == "reasoning":
            check_reasoning(item, [*items, {}][at + 1], body, where)
        elif kind == "function_call":
            require_name(item["name"], where + "name")
    calls, outputs = ({item["call_id"] for item in items if kind_of(item) == kind}
                      for kind in ("function_call", "function_call_output"))
    for call_id in calls ^ outputs:
        require(call_id in outputs, f"No tool output found for function call {call_id}.")
        raise Refusal(f"No tool call found for function call output with call_id {call_id}.")


class HiddenReasoning(Chat):
    def __init__(self, reply, request):
        super().__init__({**reply, "reasoning": None}, request)

    def message(self):
        return {**super().message(), "refusal": None, "annotations": []}


class EncryptedReasoning(Responses):
    def reasoning_items(self):
        asked = self.request.get("reasoning") or {}
        if asked.get("effort") == "none":
            return
        item = {"type": "reasoning", "id": new_id("rs_")[:19], "summary": []}
        if self.reasoning and asked.get("summary"):
            item["summary"] = [{"type": "summary_text", "text": self.reasoning}]
        if "reasoning.encrypted_content" in (self.request.get("include") or []):
            item["encrypted_content"] = sign(item["id"])
        yield item

    def items(self):
        """An item's id names the reasoning that must come back with it."""
        reasoning = None
        for item in super().items():
            if item["type"] == "reasoning":
                reasoning = item["id"]
            elif reasoning:
                item["id"] = f"{item['id'][:19]}_after_{reasoning}"
            if item["type"] == "message":
                item["phase"] = "commentary" if self.calls else "final_answer"
            yield item


class OpenAI(StandIn):
    ROUTES = {
        "/chat/completions": (HiddenReasoning, "check_chat"),
        "/responses": (EncryptedReasoning, "check_responses"),
    }
    TOO_LONG = (
        "Your input exceeds the context window of this model. Please adjust your input and try"
        " again."
    )
    TOO_LONG_DETAILS = {"param": "input", "code": "context_length_exceeded"}

    def admit(self, route, headers):
        require(self.has_bearer(headers), "Incorrect API key provided.", 401,
                code="invalid_api_key")

    def no_such_model(self, name):
        return Refusal(f"The model `{name}` does not exist or you do not have access to it.", 404,
                       code="model_not_found")

    def check_chat(self, body, headers):
        model, effort = body["model"], body.get("reasoning_effort")
        require(not model.endswith(("-codex", "-pro")), "This model is only supported in"
                " v1/responses and not in v1/chat/completions.", 404, param="model")
        require_known(body, CHAT)
        require("max_tokens" not in body, "Unsupported parameter: 'max_tokens' is not supported"
                " with this model. Use 'max_completion_tokens' instead.",
                param="max_tokens", code="unsupported_parameter")
        require(effort == "none" or not body.get("tools"), "Function tools with reasoning_effort"
                f" are not supported for {model} in /v1/chat/completions. To use function tools,"
                " use /v1/responses or set reasoning_effort to 'none'.", param="reasoning_effort")
        require(body.get("stream") or not body.get("stream_options"), "The 'stream_options'"
                " parameter is only allowed when 'stream' is enabled.", param="stream_options")
        check_sampling(body, effort)
        for at, message in enumerate(body["messages"]):
            where = f"messages[{at}].tool_calls"
            require(message.get("tool_calls") not in ([], {}), f"Invalid '{where}': empty array."
                    " Expected an array with minimum length 1, but got an empty array instead.")
            require(message.get("content") is not None or calls_of(message),
                    "Invalid value for 'content': expected a string, got null.")
            for number, call in enumerate(calls_of(message)):
                require_name(call["function"].get("name"), f"{where}[{number}].function.name")
        require_pairs(body["messages"], UNANSWERED, UNASKED)

    def check_responses(self, body, headers):
        require_known(body, RESPONSES)
        require_known(body.get("stream_options") or {}, "include_obfuscation", "stream_options.")
        require_fields(body, "input", "")
        check_sampling(body, (body.get("reasoning") or {}).get("effort"))
        limit = body.get("max_output_tokens") or 16
        require(limit >= 16, "Invalid 'max_output_tokens': integer below minimum value. Expected a"
                f" value >= 16, but got {limit} instead.", code="integer_below_min_value")
        require_array(body.get("tools", []), "tools")
        for at, tool in enumerate(body.get("tools", [])):
            if tool["type"] == "function":
                require_fields(tool, "name", f"tools[{at}].")
                closed = (tool.get("parameters") or {}).get("additionalProperties") is False
                require(closed or not tool.get("strict"), "Invalid schema for function"
                        f" '{tool['name']}': In context=(), 'additionalProperties' is required to"
                        " be supplied and to be false.", code="invalid_function_parameters")
        if not isinstance(body["input"], str):
            check_items(body)

    def usage(self, route, body, prompt, usage):
        return {"prompt_tokens_details": self.cache(prompt, len(prompt), usage), **usage}
