"""What the stand-ins share: routing, signatures, the prompt cache, and walks over a history."""

import base64
import hashlib
import json
import re
from urllib.parse import parse_qsl

from model_replies import CREATED, Chat, document, new_id


class Refusal(Exception):
    def __init__(self, message, status=400, **details):
        self.message, self.status, self.details = message, status, details


def require(condition, message, status=400, **details):
    if not condition:
        raise Refusal(message, status, **details)


def sign(text):
    """Every signature starts with c2lnbmVk, by which a spec can count them."""
    return base64.b64encode(b"signed" + hashlib.sha256(text.encode()).digest()).decode()


def tokens(value):
    return len(json.dumps(value)) // 4


def unknown(fields, known):
    """The first field that is not among the known words, or None."""
    return min(set(fields) - set(known.split()), default=None)


def is_name(text):
    return isinstance(text, str) and re.fullmatch(r"[a-zA-Z0-9_-]+", text)


def calls_of(message):
    return message.get("tool_calls") or []


def replies_in(body):
    """The assistant's messages in a chat request, each with its position."""
    return [(at, each) for at, each in enumerate(body["messages"]) if each["role"] == "assistant"]


def require_pairs(messages, unanswered, unasked, **details):
    """Each call of a chat is answered before anything else is said. The wordings may hold {ids}."""
    waiting = []
    for message in [*messages, {"role": "user"}]:
        if message["role"] == "tool":
            call_id = message.get("tool_call_id")
            require(call_id in waiting, unasked.format(ids=call_id), **details)
            waiting.remove(call_id)
        else:
            require(not waiting, unanswered.format(ids=", ".join(waiting)), **details)
            waiting = [call["id"] for call in calls_of(message)]


def unmarked(value):
    if isinstance(value, dict):
        return {name: unmarked(each) for name, each in value.items() if name != "cache_control"}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


def as_read(part):
    """To a model, a message of one block of text is the same as one of that text."""
    blocks = part.get("content") if isinstance(part, dict) else None
    if isinstance(blocks, list) and len(blocks) == 1 and blocks[0].get("type") == "text":
        return {**part, "content": blocks[0]["text"]}
    return part


def prompt_of(body):
    """The parts of a request on any API, in the order in which a model reads them."""
    turns = body.get("messages") or body.get("input")
    system = body.get("system") or body.get("instructions")
    return [body.get("tools"), system, *(turns if isinstance(turns, list) else [turns])]


class UsageAlways(Chat):
    """A stream whose last choice carries the usage, asked for or not."""

    def last_events(self):
        choice = {"index": 0, "delta": {"content": ""}, "finish_reason": self.finish_reason}
        yield self.event([choice], **(self.total_usage() if self.usage else {}))


class StandIn:
    # For each route, the class that shapes its replies and the name of the method that checks it.
    ROUTES = {}
    WINDOW = 200000
    # The wording of a full context, which may hold {count} and {window}.
    TOO_LONG = None
    TOO_LONG_DETAILS = {}

    def __init__(self, script, next_step):
        self.script, self.next_step = script, next_step
        self.window = script.get("window", self.WINDOW)
        self.cached_prompts = []
        # The reasoning that came with each first call, by the call's id.
        self.reasoned = {}

    def answer(self, target, headers, body):
        path, _, query = target.partition("?")
        route = path.removeprefix(self.script["prefix"])
        try:
            self.admit(route, headers)
            if route in self.ROUTES and route != path and body is not None:
                return self.play(route, headers, body)
            page = self.script["pages"].get(path) or self.page(route, dict(parse_qsl(query)), body)
            require(page, "Not Found", 404)
            return document(page)
        except Refusal as refusal:
            refused = document(self.error(refusal), refusal.status)
            return {**refused, "noted": {"refused": refusal.message}}

    def play(self, route, headers, body):
        shape, check = self.ROUTES[route]
        name = self.model_named(body["model"])
        getattr(self, check)(body, headers)
        prompt = self.fit(body)
        step = self.next_step({**body, "model": name})
        if "reply" not in step:
            return step
        calls = [{**call, "id": self.call_id()} for call in step["reply"]["calls"]]
        reply = self.produce({**step["reply"], "calls": calls})
        if reply["calls"] and reply.get("reasoning"):
            self.reasoned[calls[0]["id"]] = reply["reasoning"]
        if "usage" in reply:
            reply["usage"] = self.usage(route, body, prompt, reply["usage"])
        return {**step, **shape(reply, body).response(), "noted": {"usage": reply.get("usage")}}

    def has_key(self, given):
        return "key" not in self.script or given == self.script["key"]

    def has_bearer(self, headers):
        return self.has_key(headers.get("authorization", "").removeprefix("Bearer "))

    def model_named(self, name):
        if name not in self.script["models"]:
            raise self.no_such_model(name)
        return name

    def listed(self, name):
        return {"id": name, "object": "model", "created": CREATED, "owned_by": "system"}

    def models(self):
        return [{**self.listed(name), **self.script["listing"]} for name in self.script["models"]]

    def page(self, route, query, body):
        if route == "/models" and self.script["lists_models"]:
            return {"object": "list", "data": self.models()}

    def fit(self, body):
        """The prompt that the model reads."""
        prompt = prompt_of(body)
        message = self.TOO_LONG.format(count=tokens(prompt), window=self.window)
        require(tokens(prompt) <= self.window, message, **self.TOO_LONG_DETAILS)
        return prompt

    def call_id(self):
        return new_id("call_")

    def produce(self, reply):
        """What the provider makes of the model's output."""
        return reply

    def cache(self, prompt, length, usage):
        """Caches the first parts of a prompt, and gives the script's tokens as read and written.

        Only an unchanged start of an earlier prompt is read, so a rewritten history misses.
        """
        kept = [as_read(part) for part in unmarked(prompt[:length])]
        hits = [old for old in self.cached_prompts if kept[: len(old)] == old]
        self.cached_prompts.append(kept)

        def share(parts):
            return usage["prompt_tokens"] * tokens(parts) // (tokens(unmarked(prompt)) + 1)

        read = share(max(hits, key=len, default=[]))
        return {"cached_tokens": read, "cache_write_tokens": share(kept) - read}

    def cache_if_asked(self, body, prompt, usage):
        """Claude caches up to the last part with a mark. A mark on the request covers it all."""
        marked = [at + 1 for at, part in enumerate(prompt) if part != unmarked(part)]
        length = len(prompt) if body.get("cache_control") else max(marked, default=0)
        return self.cache(prompt, length, usage)

    def usage(self, route, body, prompt, usage):
        return usage

    def error(self, refusal):
        fields = {"type": "invalid_request_error", "param": None, "code": None, **refusal.details}
        return {"error": {"message": refusal.message, **fields}}
