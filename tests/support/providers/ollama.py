"""Ollama. Its window shows only once a model is loaded, and it drops what does not fit."""

from model_replies import Chat, as_object

from .stand_in import Refusal, StandIn, calls_of, require, tokens

TRAINED_WINDOW = 262144
EFFORTS = ("high", "medium", "low", "max", "none")


def tagged(name):
    return name if ":" in name else name + ":latest"


class WholeCalls(Chat):
    REASONING = "reasoning"

    def message(self):
        return {**super().message(), "content": self.text or ""}

    def call_deltas(self):
        for at, call in enumerate(calls_of(self.message())):
            yield {"role": "assistant", "content": "", "tool_calls": [{**call, "index": at}]}


class Ollama(StandIn):
    ROUTES = {"/chat/completions": (WholeCalls, "check")}
    WINDOW = 32768

    def __init__(self, script, next_step):
        super().__init__(script, next_step)
        self.loaded = set()

    def admit(self, route, headers):
        pass

    def model_named(self, name):
        names = {tagged(each): each for each in self.script["models"]}
        require(tagged(name) in names, f"model '{name}' not found", 404, type="not_found_error")
        return names[tagged(name)]

    def listed(self, name):
        return {**super().listed(tagged(name)), "owned_by": "library"}

    def page(self, route, query, body):
        if route == "/api/version":
            return {"version": "0.20.6"}
        if route == "/api/tags":
            names = map(tagged, self.script["models"])
            return {"models": [{"name": name, "model": name} for name in names]}
        if route == "/api/ps":
            running = ({"name": name, "model": name} for name in sorted(self.loaded))
            return {"models": [{**model, "context_length": self.window} for model in running]}
        if route == "/api/show" and body:
            self.model_named(body["model"])
            facts = {"general.architecture": "qwen3", "qwen3.context_length": TRAINED_WINDOW}
            return {"model_info": facts, "capabilities": ["completion", "tools", "thinking"]}
        if route == "/api/generate" and body:
            self.loaded.add(tagged(self.model_named(body["model"])))
            return {"model": body["model"], "response": "", "done": True, "done_reason": "load"}
        return super().page(route, query, body)

    def check(self, body, headers):
        effort = body.get("reasoning_effort")
        require(effort in (None, *EFFORTS), f"invalid reasoning value: '{effort}' (must be"
                ' "high", "medium", "low", "max", or "none")')
        for message in body["messages"]:
            require(message.get("content") is not None or calls_of(message),
                    "invalid message content type: <nil>")
            for call in calls_of(message):
                require(as_object(call["function"]["arguments"]) is not None,
                        "invalid tool call arguments")
        self.loaded.add(tagged(body["model"]))

    def fit(self, body):
        """The oldest messages go, but for the system's and the last."""
        messages = body["messages"]
        for first in range(len(messages)):
            system = [message for message in messages[:first] if message["role"] == "system"]
            prompt = [body.get("tools"), *system, *messages[first:]]
            if tokens(prompt) <= self.window:
                break
        return prompt

    def produce(self, reply):
        for call in reply["calls"]:
            if as_object(call["arguments"]) is None:
                raise Refusal(f"error parsing tool call: raw='{call['arguments']}', err=unexpected"
                              " end of JSON input", 500, type="api_error")
        return reply

    def usage(self, route, body, prompt, usage):
        return {**usage, "prompt_tokens": min(tokens(prompt), self.window)}
