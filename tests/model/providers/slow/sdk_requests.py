"""Checks the requests on stdin, a JSON list of { path, body }, against the official SDKs' types.

It prints each fault, and fails if there is one. The SDKs do not check these types themselves, and
pydantic would pass unknown keys and leave an Iterable unread, so this walks them.
"""

import json
import sys
from collections.abc import Iterable
from types import NoneType, UnionType
from typing import Annotated, Literal, Required, Union, get_args, get_origin

from anthropic.types.message_create_params import MessageCreateParams
from openai.types.chat.completion_create_params import CompletionCreateParams
from openai.types.responses.response_create_params import ResponseCreateParams
from typing_extensions import get_type_hints, is_typeddict

TYPES = {
    "/v1/chat/completions": CompletionCreateParams,
    "/v1/responses": ResponseCreateParams,
    "/v1/messages": MessageCreateParams,
}
SCALARS = {str: [str], bool: [bool], int: [int], float: [int, float], NoneType: [NoneType]}


def field_faults(value, fields, where):
    for name, kind in fields.items():
        if name in value:
            yield from faults(value[name], kind, f"{where}.{name}")
        elif get_origin(kind) is Required:
            yield f"{where}.{name} is missing"
    yield from (f"{where}.{name} is unknown" for name in value if name not in fields)


def distance(found):
    """Of a union's members, the one to report has the right tag, and then the deepest fault."""
    wrong_tags = sum(fault.split()[0].endswith((".type", ".role")) for fault in found)
    return wrong_tags, -min(fault.split()[0].count(".") for fault in found), len(found)


def faults(value, kind, where):
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, Annotated):
        return faults(value, arguments[0], where)
    if origin in (Union, UnionType):
        tries = [faults(value, member, where) for member in arguments]
        return min(tries, key=distance) if all(tries) else []
    if is_typeddict(kind):
        if isinstance(value, dict):
            return list(field_faults(value, get_type_hints(kind, include_extras=True), where))
    elif origin is dict:
        if isinstance(value, dict):
            return list(field_faults(value, dict.fromkeys(value, arguments[1]), where))
    elif origin is Literal:
        if any(type(value) is type(each) and value == each for each in arguments):
            return []
    elif origin and issubclass(origin, Iterable):
        if isinstance(value, list):
            items = dict(enumerate(value))
            return list(field_faults(items, dict.fromkeys(items, arguments[0]), where))
    elif kind is object or type(value) in SCALARS.get(kind, []):
        return []
    return [f"{where} cannot be {json.dumps(value)[:80]}"]


found = [
    fault
    for request in json.load(sys.stdin)
    for fault in faults(request["body"], TYPES[request["path"]], "body")
]
print("\n".join(found))
sys.exit(bool(found))
