"""Checks requests and replies against the excerpts of Daytona's OpenAPI files."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import jsonschema

TOOLBOX_ERROR = {"$ref": "#/definitions/ErrorResponse"}
API_ERROR = {"type": "object", "required": ["statusCode", "message"]}


class Violation(Exception):
    pass


def strict(node):
    """As JSON Schema, in which an object has no field that the API does not name."""
    if isinstance(node, list):
        return [strict(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: strict(value) for key, value in node.items()}
    if node.get("type") == "object" and "properties" in node:
        node.setdefault("additionalProperties", False)
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node


def typed(text, schema):
    is_text = schema.get("type") not in ("number", "integer", "boolean")
    try:
        return text if is_text else json.loads(text)
    except ValueError:
        return text


def form_fields(content_type, body):
    boundary = re.fullmatch(r"multipart/form-data; boundary=([\w-]+)", content_type)
    parts = (b"\r\n" + body).split(b"\r\n--" + boundary[1].encode()) if boundary else []
    if len(parts) < 3 or parts[0] or parts[-1].strip() != b"--":
        raise Violation("the body is no multipart form")
    heads_and_contents = (part.split(b"\r\n\r\n", 1) for part in parts[1:-1])
    return {
        re.search(rb'form-data; name="(\w+)"; filename="', head)[1].decode(): content
        for head, content in heads_and_contents
    }


class Contract:
    def __init__(self, name):
        text = (Path(__file__).parent / "openapi" / name).read_text(encoding="utf-8")
        self.document = strict(json.loads(text))
        self.is_swagger = "swagger" in self.document

    def validate(self, value, schema, what):
        shared = {key: self.document.get(key, {}) for key in ("components", "definitions")}
        errors = jsonschema.Draft4Validator({"allOf": [schema], **shared}).iter_errors(value)
        for error in errors:
            raise Violation(f"{what} at /{'/'.join(map(str, error.path))}: {error.message}")

    def find(self, method, path):
        """The operation, and the values in its path."""
        for template, operations in self.document["paths"].items():
            match = re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", template), path)
            if match and method.lower() in operations:
                values = {name: unquote(value) for name, value in match.groupdict().items()}
                return operations[method.lower()], values
        raise Violation("there is no such operation")

    def check_parameters(self, operation, place, given):
        declared = {p["name"]: p for p in operation["parameters"] if p["in"] == place}
        for name in given.keys() - declared.keys():
            raise Violation(f"there is no {place} parameter {name}")
        for name, parameter in declared.items():
            schema = parameter.get("schema") or {"type": parameter["type"]}
            if name not in given and parameter.get("required"):
                raise Violation(f"the {place} parameter {name} is missing")
            if name in given and schema["type"] != "file":
                self.validate(typed(given[name], schema), schema, name)

    def read_body(self, operation, content_type, body):
        """The request's JSON or form, checked."""
        if "multipart/form-data" in operation.get("consumes", []):
            fields = form_fields(content_type, body)
            self.check_parameters(operation, "formData", fields)
            return fields
        declared = [p for p in operation["parameters"] if p["in"] == "body"]
        declared += operation.get("requestBody", {}).get("content", {}).values()
        if not declared and not body:
            return None
        if not declared or content_type != "application/json":
            raise Violation(f"the operation takes no body of the type '{content_type}'")
        value = json.loads(body)
        self.validate(value, declared[0]["schema"], "the request")
        return value

    def check_reply(self, operation, status, reply):
        """The files list few of the errors that any operation can meet."""
        declared = operation["responses"].get(str(status))
        if declared is None and status < 400:
            raise Violation(f"the operation never answers {status}")
        declared = declared or {}
        schema = declared.get("content", {}).get("application/json", declared).get("schema")
        if status >= 400 and not schema:
            schema = TOOLBOX_ERROR if self.is_swagger else API_ERROR
        if schema is None or schema.get("type") == "file":
            if not isinstance(reply, bytes if schema else type(None)):
                raise Violation("the reply has the wrong kind of body")
        else:
            self.validate(reply, schema, "the reply")
