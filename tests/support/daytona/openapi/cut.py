"""Cuts api.json and toolbox.json here from Daytona's whole files. See NOTICE.

Usage: cut.py FOLDER, where FOLDER is openapi-specs in a checkout of daytona/clients.
"""

import json
import re
import sys
from pathlib import Path

OPERATIONS = {
    "api.json": [
        "get /sandbox",
        "post /sandbox",
        "get /sandbox/{sandboxIdOrName}",
        "delete /sandbox/{sandboxIdOrName}",
        "post /sandbox/{sandboxIdOrName}/ttl/{ttlMinutes}",
        "post /snapshots",
        "get /snapshots/{id}",
        "delete /snapshots/{id}",
        "post /snapshots/{id}/activate",
        "post /volumes",
        "get /volumes/by-name/{name}",
    ],
    "toolbox.json": [
        "get /files/download",
        "post /files/upload-v2",
        "post /process/execute",
        "post /process/session",
        "delete /process/session/{sessionId}",
        "post /process/session/{sessionId}/exec",
        "get /process/session/{sessionId}/command/{commandId}",
    ],
}
PROSE = {"description", "example", "security", "summary", "tags", "x-enum-varnames"}


def without_prose(node, is_names=False):
    if isinstance(node, list):
        return [without_prose(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: without_prose(value, key == "properties" and not is_names)
        for key, value in node.items()
        if is_names or key not in PROSE
    }


def copy(keys, whole, part):
    """Copies what is at these keys, and all that it refers to."""
    source, target = whole, part
    for key in keys[:-1]:
        source, target = source[key], target.setdefault(key, {})
    if keys[-1] not in target:
        target[keys[-1]] = without_prose(source[keys[-1]])
        for reference in re.findall(r'"\$ref": "#/([^"]+)"', json.dumps(target[keys[-1]])):
            copy(reference.split("/"), whole, part)


def written(node, depth):
    """A line for each operation and each schema."""
    if depth == 0 or not isinstance(node, dict):
        return json.dumps(node)
    members = (f"{json.dumps(key)}: {written(value, depth - 1)}" for key, value in node.items())
    return "{\n" + ",\n".join(members) + "\n}"


for name, operations in OPERATIONS.items():
    whole = json.loads(Path(sys.argv[1], name).read_text(encoding="utf-8"))
    part = {key: whole[key] for key in ("openapi", "swagger", "info") if key in whole}
    for operation in operations:
        method, path = operation.split()
        copy(["paths", path, method], whole, part)
    Path(__file__).with_name(name).write_text(written(part, 3) + "\n", encoding="utf-8")
