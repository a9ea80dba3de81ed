"""An official SDK calls the endpoint on stdin, { api, url, model }, with strict validation on.

It asks for a whole reply and for a stream. This prints what it made of each: the text, the
arguments of the calls and the output tokens, or else the fault.
"""

import json
import sys

import anthropic
import openai

OPTIONS = {"api_key": "the-key", "max_retries": 0, "_strict_response_validation": True}
QUESTION = [{"role": "user", "content": "Go."}]


def reply_to(resource, streamed, final, **request):
    if not streamed:
        return resource.create(**request)
    with resource.stream(**request) as stream:
        return getattr(stream, final)()


def chat(url, model, streamed):
    resource = openai.OpenAI(base_url=url, **OPTIONS).chat.completions
    usage = {"stream_options": {"include_usage": True}} if streamed else {}
    reply = reply_to(resource, streamed, "get_final_completion", model=model, messages=QUESTION,
                     **usage)
    message = reply.choices[0].message
    calls = [json.loads(call.function.arguments) for call in message.tool_calls]
    return message.content, calls, reply.usage.completion_tokens


def responses(url, model, streamed):
    resource = openai.OpenAI(base_url=url, **OPTIONS).responses
    reply = reply_to(resource, streamed, "get_final_response", model=model, input=QUESTION,
                     reasoning={"summary": "auto"}, include=["reasoning.encrypted_content"])
    calls = [json.loads(item.arguments) for item in reply.output if item.type == "function_call"]
    return reply.output_text, calls, reply.usage.output_tokens


def messages(url, model, streamed):
    resource = anthropic.Anthropic(base_url=url.removesuffix("/v1"), **OPTIONS).messages
    reply = reply_to(resource, streamed, "get_final_message", model=model, messages=QUESTION,
                     max_tokens=2000)
    text = "".join(block.text for block in reply.content if block.type == "text")
    calls = [block.input for block in reply.content if block.type == "tool_use"]
    return text, calls, reply.usage.output_tokens


def read(endpoint, streamed):
    ask = {"chat": chat, "responses": responses, "messages": messages}[endpoint["api"]]
    try:
        return ask(endpoint["url"], endpoint["model"], streamed)
    except (openai.APIError, anthropic.APIError) as error:
        return str(error.__cause__ or error)


endpoint = json.load(sys.stdin)
json.dump({"whole": read(endpoint, False), "streamed": read(endpoint, True)}, sys.stdout)
