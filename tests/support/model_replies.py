"""One scripted reply, in the shape that each route gives it, whole or as a stream of events.

A reply has `text`, `reasoning`, `calls` (each an id, a name and arguments as text), `finish_reason`
and `usage`. The last two are in the terms of chat completions.
"""

import itertools
import json
import uuid

CREATED = 1750000000


def document(value, status=200):
    headers = {"Content-Type": "application/json"}
    return {"status": status, "headers": headers, "chunks": [json.dumps(value)]}


def new_id(prefix):
    return prefix + uuid.uuid4().hex


def halves(text):
    """A client must join deltas, so every text comes in two."""
    middle = len(text) // 2
    return [half for half in (text[:middle], text[middle:]) if half]


def named_event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def detail(usage, group, name):
    return usage.get(group + "_tokens_details", {}).get(name + "_tokens", 0)


def as_object(arguments):
    """A call's arguments as a dict, or None if they are broken."""
    try:
        value = json.loads(arguments)
    except (TypeError, ValueError):
        return None
    return value if isinstance(value, dict) else None


class Route:
    def __init__(self, reply, request):
        self.request = request
        self.text = reply.get("text")
        self.reasoning = reply.get("reasoning")
        self.calls = reply.get("calls", [])
        self.usage = reply.get("usage")
        self.finish_reason = reply.get("finish_reason", "tool_calls" if self.calls else "stop")

    def response(self):
        if self.request.get("stream"):
            return {"headers": {"Content-Type": "text/event-stream"}, "chunks": list(self.events())}
        return document(self.whole())


class Chat(Route):
    REASONING = "reasoning_content"

    def envelope(self, kind, choices):
        return {
            "id": "chatcmpl-scripted",
            "object": kind,
            "created": CREATED,
            "model": self.request["model"],
            "choices": choices,
        }

    def total_usage(self):
        total = self.usage["prompt_tokens"] + self.usage["completion_tokens"]
        return {"usage": {**self.usage, "total_tokens": total}}

    @staticmethod
    def tool_call(call, arguments):
        function = {"name": call["name"], "arguments": arguments}
        return {"id": call["id"], "type": "function", "function": function}

    def message(self):
        message = {"role": "assistant", "content": self.text}
        if self.reasoning:
            message[self.REASONING] = self.reasoning
        if self.calls:
            message["tool_calls"] = [self.tool_call(call, call["arguments"]) for call in self.calls]
        return message

    def whole(self):
        choice = {"index": 0, "message": self.message(), "finish_reason": self.finish_reason}
        usage = self.total_usage() if self.usage else {}
        return {**self.envelope("chat.completion", [choice]), **usage}

    def reasoning_deltas(self):
        return ({self.REASONING: half} for half in halves(self.reasoning or ""))

    def call_deltas(self):
        for index, call in enumerate(self.calls):
            yield {"tool_calls": [{"index": index, **self.tool_call(call, "")}]}
            for half in halves(call["arguments"]):
                yield {"tool_calls": [{"index": index, "function": {"arguments": half}}]}

    def deltas(self):
        yield {"role": "assistant", "content": ""}
        yield from self.reasoning_deltas()
        yield from ({"content": half} for half in halves(self.text or ""))
        yield from self.call_deltas()

    def event(self, choices, **fields):
        chunk = {**self.envelope("chat.completion.chunk", choices), **fields}
        return f"data: {json.dumps(chunk)}\n\n"

    def last_events(self):
        yield self.event([{"index": 0, "delta": {}, "finish_reason": self.finish_reason}])
        if self.usage and (self.request.get("stream_options") or {}).get("include_usage"):
            yield self.event([], **self.total_usage())

    def events(self):
        for delta in self.deltas():
            yield self.event([{"index": 0, "delta": delta, "finish_reason": None}])
        yield from self.last_events()
        yield "data: [DONE]\n\n"


class Responses(Route):
    CUT_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}

    def reasoning_items(self):
        if self.reasoning:
            summary = [{"type": "summary_text", "text": self.reasoning}]
            yield {"type": "reasoning", "id": new_id("rs_"), "summary": summary}

    def items(self):
        yield from self.reasoning_items()
        if self.text is not None:
            yield {
                "type": "message",
                "id": new_id("msg_"),
                "status": "completed",
                "role": "assistant",
                "content": [{"type": "output_text", "text": self.text, "annotations": []}],
            }
        for call in self.calls:
            yield {
                "type": "function_call",
                "id": new_id("fc_"),
                "status": "completed",
                "call_id": call["id"],
                "name": call["name"],
                "arguments": call["arguments"],
            }

    def whole(self):
        usage, cut_short = self.usage, self.CUT_SHORT.get(self.finish_reason)
        return {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": CREATED,
            "status": "incomplete" if cut_short else "completed",
            "error": None,
            "incomplete_details": {"reason": cut_short} if cut_short else None,
            "model": self.request["model"],
            "output": list(self.items()),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": self.request.get("tools", []),
            "usage": usage and {
                "input_tokens": usage["prompt_tokens"],
                "input_tokens_details": {
                    "cached_tokens": 0, **usage.get("prompt_tokens_details", {})
                },
                "output_tokens": usage["completion_tokens"],
                "output_tokens_details": {
                    "reasoning_tokens": detail(usage, "completion", "reasoning")
                },
                "total_tokens": usage["prompt_tokens"] + usage["completion_tokens"],
            },
        }

    @staticmethod
    def part_events(part, part_kind, text_kind, where, **more):
        yield part_kind + ".added", {**where, "part": {**part, "text": ""}}
        for half in halves(part["text"]):
            yield text_kind + ".delta", {**where, "delta": half, **more}
        yield text_kind + ".done", {**where, "text": part["text"], **more}
        yield part_kind + ".done", {**where, "part": part}

    def item_events(self, index, item):
        def added(**empty):
            return "output_item.added", {"output_index": index, "item": {**item, **empty}}

        where = {"item_id": item["id"], "output_index": index}
        if item["type"] == "reasoning":
            # Only the finished item has all of its encrypted content.
            begun = {name: item[name][:8] for name in item if name == "encrypted_content"}
            yield added(summary=[], **begun)
            kinds = "reasoning_summary_part", "reasoning_summary_text"
            for part in item["summary"]:
                yield from self.part_events(part, *kinds, {**where, "summary_index": 0})
        elif item["type"] == "message":
            yield added(content=[], status="in_progress")
            kinds, where = ("content_part", "output_text"), {**where, "content_index": 0}
            yield from self.part_events(item["content"][0], *kinds, where, logprobs=[])
        else:
            yield added(arguments="", status="in_progress")
            for half in halves(item["arguments"]):
                yield "function_call_arguments.delta", {**where, "delta": half}
            yield "function_call_arguments.done", {**where, "arguments": item["arguments"]}
        yield "output_item.done", {"output_index": index, "item": item}

    def events(self):
        response = self.whole()
        begun = {**response, "status": "in_progress", "output": [], "usage": None}
        events = itertools.chain(
            [("created", {"response": begun}), ("in_progress", {"response": begun})],
            *itertools.starmap(self.item_events, enumerate(response["output"])),
            [(response["status"], {"response": response})],
        )
        for number, (kind, fields) in enumerate(events):
            yield named_event("response." + kind, sequence_number=number, **fields)


class Messages(Route):
    STOP_REASONS = {
        "stop": "end_turn",
        "tool_calls": "tool_use",
        "length": "max_tokens",
        "content_filter": "refusal",
    }

    def thinking_blocks(self):
        if self.reasoning:
            yield {"type": "thinking", "thinking": self.reasoning, "signature": "c2lnbmVk"}

    def blocks(self):
        yield from self.thinking_blocks()
        if self.text is not None:
            yield {"type": "text", "text": self.text}
        for call in self.calls:
            arguments = as_object(call["arguments"]) or {}
            yield {"type": "tool_use", "id": call["id"], "name": call["name"], "input": arguments}

    def whole(self):
        message = {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": self.request["model"],
            "content": list(self.blocks()),
            "stop_reason": self.STOP_REASONS.get(self.finish_reason, self.finish_reason),
            "stop_sequence": None,
        }
        if self.usage:
            read = detail(self.usage, "prompt", "cached")
            written = detail(self.usage, "prompt", "cache_write")
            # Here alone, the input count leaves out what the cache read or wrote.
            message["usage"] = {
                "input_tokens": self.usage["prompt_tokens"] - read - written,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
                "output_tokens": self.usage["completion_tokens"],
            }
        return message

    def block_events(self, index, block):
        if block["type"] == "tool_use":
            empty, kind, field = {"input": {}}, "input_json_delta", "partial_json"
            text = next(call["arguments"] for call in self.calls if call["id"] == block["id"])
        else:
            field = block["type"]
            empty = {name: "" for name in block if name != "type"}
            kind, text = field + "_delta", block[field]
        deltas = [{"type": kind, field: half} for half in halves(text)]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield named_event("content_block_start", index=index, content_block={**block, **empty})
        for delta in deltas:
            yield named_event("content_block_delta", index=index, delta=delta)
        yield named_event("content_block_stop", index=index)

    def events(self):
        message = self.whole()
        begun = {**message, "content": [], "stop_reason": None}
        ended = {"delta": {"stop_reason": message["stop_reason"], "stop_sequence": None}}
        if self.usage:
            begun["usage"] = {**message["usage"], "output_tokens": 1}
            ended["usage"] = {"output_tokens": message["usage"]["output_tokens"]}
        yield named_event("message_start", message=begun)
        yield named_event("ping")
        for index, block in enumerate(message["content"]):
            yield from self.block_events(index, block)
        yield named_event("message_delta", **ended)
        yield named_event("message_stop")


ROUTES = {"/chat/completions": Chat, "/responses": Responses, "/messages": Messages}
