"""Anthropic. A model with 4-5 in its name thinks on a budget, and the others adaptively."""

import json

from model_replies import Chat, Messages, new_id

from .stand_in import Refusal, StandIn, is_name, require, require_pairs, sign, unknown

FIELDS = """model messages max_tokens cache_control container diagnostics inference_geo metadata
    output_config service_tier speed stop_sequences stream system temperature thinking tool_choice
    tools top_k top_p"""
BLOCKS = {
    "text": "text citations cache_control",
    "thinking": "thinking signature",
    "tool_use": "id name input caller cache_control",
    "tool_result": "tool_use_id content is_error cache_control",
}
EFFORTS = ("low", "medium", "high", "xhigh", "max")
ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
UNANSWERED = (
    "`tool_use` ids were found without `tool_result` blocks immediately after: {ids}. Each"
    " `tool_use` block must have a corresponding `tool_result` block in the next message."
)
UNASKED = (
    "unexpected `tool_use_id` found in `tool_result` blocks: {ids}. Each `tool_result` block must"
    " have a corresponding `tool_use` block in the previous message."
)
EMPTY = "all messages must have non-empty content except for the optional final assistant message"
BAD_SIGNATURE = "Invalid `signature` in `thinking` block"
LOST_THINKING = (
    "Expected `thinking` or `redacted_thinking`, but found `tool_use`. When `thinking` is enabled,"
    " a final `assistant` message must start with a thinking block."
)
BAD_NAME = "tool_use.name: String should have at least 1 character"


def has_budget(model):
    return "4-5" in model


def most_output(model):
    return 64000 if has_budget(model) else 128000


def require_known(fields, known, where=""):
    name = unknown(fields, known)
    require(not name, f"{where}{name}: Extra inputs are not permitted")


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def check_thinking(body):
    thinking, effort = body.get("thinking") or {}, (body.get("output_config") or {}).get("effort")
    kind = thinking.get("type")
    require(effort in (None, *EFFORTS), "output_config.effort: Input should be 'low', 'medium',"
            " 'high', 'xhigh' or 'max'")
    if not has_budget(body["model"]):
        require(kind != "enabled", '"thinking.type.enabled" is not supported for this model. Use'
                ' "thinking.type.adaptive" and "output_config.effort" to control thinking'
                " behavior.")
        for name in ("temperature", "top_p", "top_k"):
            require(body.get(name, 1) == 1, f"`{name}` is deprecated for this model.")
        return
    require(kind != "adaptive", "adaptive thinking is not supported on this model")
    require(not effort, "This model does not support the effort parameter.")
    if kind == "enabled":
        budget = thinking.get("budget_tokens", 0)
        require(budget >= 1024,
                "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
        require(body["max_tokens"] > budget,
                "`max_tokens` must be greater than `thinking.budget_tokens`.")
        require(body.get("temperature", 1) == 1,
                "`temperature` may only be set to 1 when thinking is enabled.")


def check_block(block, where):
    kind = block["type"]
    if kind in BLOCKS:
        require_known(block, "type " + BLOCKS[kind], f"{where}.{kind}.")
    if kind == "text":
        require(block["text"], "messages: text content blocks must be non-empty")
        require(block["text"].strip(),
                "messages: text content blocks must contain non-whitespace text")
    elif kind == "thinking":
        require(block.get("signature") == sign(block["thinking"]), f"{where}: {BAD_SIGNATURE}")
    elif kind == "tool_use":
        require(block.get("name"), f"{where}.{BAD_NAME}")
        require(is_name(block.get("id")),
                f"{where}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
        require(isinstance(block.get("input"), dict),
                f"{where}.tool_use.input: Input should be a valid dictionary")


def as_chat(messages):
    """Enough of a history in the terms of chat to pair its calls and results."""
    for message in messages:
        blocks = blocks_of(message)
        if message["role"] == "assistant":
            calls = [block for block in blocks if block["type"] == "tool_use"]
            yield {"role": "assistant", "tool_calls": calls}
            continue
        for block in blocks:
            role = "tool" if block["type"] == "tool_result" else "user"
            yield {"role": role, "tool_call_id": block.get("tool_use_id")}


def thinks(request):
    default = "disabled" if has_budget(request["model"]) else "adaptive"
    return (request.get("thinking") or {}).get("type", default) != "disabled"


class SignedThinking(Messages):
    def thinking_blocks(self):
        if self.reasoning and thinks(self.request):
            default = "summarized" if has_budget(self.request["model"]) else "omitted"
            display = (self.request.get("thinking") or {}).get("display") or default
            text = "" if display == "omitted" else self.reasoning
            yield {"type": "thinking", "thinking": text, "signature": sign(text)}

    def blocks(self):
        for block in super().blocks():
            yield {**block, "caller": {"type": "direct"}} if block["type"] == "tool_use" else block


class Compatible(Chat):
    def __init__(self, reply, request):
        super().__init__({**reply, "reasoning": None}, request)


class Anthropic(StandIn):
    ROUTES = {
        "/messages": (SignedThinking, "check_messages"),
        "/chat/completions": (Compatible, "check_chat"),
    }
    TOO_LONG = "prompt is too long: {count} tokens > {window} maximum"

    def admit(self, route, headers):
        if route == "/chat/completions":
            require(self.has_bearer(headers), "Invalid Anthropic API Key", 401)
            return
        given = headers.get("x-api-key")
        require(self.has_key(given),
                "invalid x-api-key" if given else "x-api-key header is required", 401)
        require("anthropic-version" in headers, "anthropic-version: header is required")

    def no_such_model(self, name):
        return Refusal("model: " + name, 404)

    def listed(self, name):
        def supported(**facts):
            return {fact: {"supported": value} for fact, value in facts.items()}

        modern = not has_budget(name)
        types = supported(adaptive=modern, enabled=not modern, disabled=True, between_tools=False)
        return {
            "type": "model",
            "id": name,
            "display_name": name,
            "created_at": "2026-01-01T00:00:00Z",
            "lifecycle": "active",
            "max_input_tokens": self.window,
            "max_tokens": most_output(name),
            "capabilities": {
                "thinking": {"supported": True, "types": types},
                "effort": {"supported": modern, **supported(**dict.fromkeys(EFFORTS, modern))},
            },
        }

    def page(self, route, query, body):
        """The script's models come after a first page of others."""
        others = [{**self.listed(f"claude-other-{n}"), "capabilities": None} for n in range(20)]
        models = others + self.models()
        names = [model["id"] for model in models]
        if route != "/models":
            return dict(zip(names, models)).get(route.removeprefix("/models/"))
        start = names.index(query["after_id"]) + 1 if "after_id" in query else 0
        end = min(start + int(query.get("limit", 20)), len(models))
        ends = {"first_id": names[start], "last_id": names[end - 1]}
        return {"data": models[start:end], "has_more": end < len(models), **ends}

    def check_chat(self, body, headers):
        require_pairs(body["messages"], UNANSWERED, UNASKED)

    def check_messages(self, body, headers):
        if "anthropic-beta" not in headers:
            require_known(body, FIELDS)
        limit, most = body.get("max_tokens"), most_output(body["model"])
        require(limit, "max_tokens: Field required")
        require(limit <= most, f"max_tokens: {limit} > {most}, which is the maximum"
                f" allowed number of output tokens for {body['model']}")
        check_thinking(body)
        require(isinstance(body.get("tools", []), list), "tools: Input should be a valid list")
        for at, tool in enumerate(body.get("tools", [])):
            require("input_schema" in tool or tool.get("type", "custom") not in
                    ("custom", "function"), f"tools.{at}.custom.input_schema: Field required")
        marks = json.dumps(body).count('"cache_control": {')
        require(marks <= 4,
                f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")
        self.check_history(body)

    def check_history(self, body):
        messages, call_ids = body["messages"], set()
        require(messages, "messages: at least one message is required")
        require(messages[0]["role"] != "system", 'messages: Unexpected role "system". The Messages'
                ' API accepts a top-level `system` parameter, not "system" as an input message'
                " role.")
        for at, message in enumerate(messages):
            where = f"messages.{at}"
            require(message["role"] in ("user", "assistant", "system"),
                    f'messages: Unexpected role "{message["role"]}".')
            require_known(message, "role content", where + ".")
            require(message.get("content"), f"{where}: {EMPTY}")
            blocks = blocks_of(message)
            for number, block in enumerate(blocks):
                check_block(block, f"{where}.content.{number}")
                if block["type"] == "tool_use":
                    require(block["id"] not in call_ids, f"{where}: `tool_use` ids must be unique")
                    call_ids.add(block["id"])
                    thought = block["id"] in self.reasoned and thinks(body)
                    require(not thought or blocks[0]["type"] == "thinking",
                            f"{where}.content.0.type: {LOST_THINKING}")
            require(blocks[-1]["type"] != "thinking",
                    f"{where}: The final block in an assistant message cannot be `thinking`.")
        require_pairs(list(as_chat(messages)), UNANSWERED, UNASKED)
        require(messages[-1]["role"] != "assistant", "This model does not support assistant message"
                " prefill. The conversation must end with a user message.")

    def call_id(self):
        return new_id("toolu_")

    def usage(self, route, body, prompt, usage):
        if route != "/messages":
            return usage
        return {"prompt_tokens_details": self.cache_if_asked(body, prompt, usage), **usage}

    def error(self, refusal):
        error = {"type": ERROR_TYPES[refusal.status], "message": refusal.message}
        return {"type": "error", "error": error, "request_id": new_id("req_")}
