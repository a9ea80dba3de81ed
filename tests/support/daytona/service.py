"""Daytona's main API. Each method in camel case is the operation of that id."""

import json
import re
import threading
import time
import uuid
from pathlib import Path

from toolbox import Refusal, Toolbox

DATES = dict.fromkeys(("createdAt", "updatedAt"), "2026-01-01T00:00:00.000Z")
OWNER = {"organizationId": "organisation"}
NEXT_SNAPSHOT_STATE = {"pending": "building", "pulling": "active"}
DEFAULT_SIZE = {"cpu": 1, "memory": 1, "disk": 3}


def in_background(action, *arguments):
    thread = threading.Thread(target=action, args=arguments, daemon=True)
    thread.start()
    return thread


class Sandbox:
    """Its fate is None, or what `settings["workers"]` holds for its number."""

    def __init__(self, service, body, size, image, volumes):
        self.service, self.id, self.toolbox = service, str(uuid.uuid4()), None
        self.folder = Path("sandboxes", self.id).absolute()
        (self.folder / "tmp").mkdir(parents=True)
        (self.folder / "tmp").chmod(0o1777)
        self.fate = service.settings["workers"].get(body.get("labels", {}).get("sbx.worker"))
        self.born, self.died, self.ending = time.monotonic(), None, None
        self.live_for(body.get("ttlMinutes", 0))
        self.fields = {
            **OWNER,
            **size,
            "id": self.id,
            "name": body.get("name", self.id),
            "labels": body.get("labels", {}),
            "state": "creating",
            "desiredState": "started",
            "user": "daytona",
            "target": body.get("target", "us"),
            "gpu": 0,
            "public": False,
            "networkBlockAll": False,
        }
        self.env = body.get("env", {})
        self.booting = in_background(self.boot, image, volumes)

    def live_for(self, minutes):
        self.expires = time.monotonic() + 60 * minutes if minutes else float("inf")

    def boot(self, image, volumes):
        if self.fate == "fails":
            self.fields.update(state="error", errorReason="the runner has no room")
        elif self.fate == "stalls":
            self.fields["state"] = "pending_build"
        elif self.fate != "sticks":
            settings, has_engine = self.service.settings, self.fate != "has no engine"
            try:
                machine = self.service.machines(self.folder, image, volumes, settings, has_engine)
            except Exception as failure:
                self.fields.update(state="error", errorReason=repr(failure))
                raise
            self.service.on_machine(machine)
            self.toolbox, self.fields["state"] = Toolbox(machine), "started"

    def destroy(self):
        self.fields["desiredState"] = "destroyed"
        self.ending = self.ending or in_background(self.end)
        return self.ending

    def end(self):
        self.booting.join()
        self.fields["state"] = "destroying"
        if self.toolbox:
            self.toolbox.stop()
        self.died, self.fields["state"] = time.monotonic(), "destroyed"

    def summary(self):
        return {**self.fields, "toolboxProxyUrl": self.service.settings["toolbox"]}

    def description(self):
        return {**self.summary(), "env": self.env}

    def log(self):
        file = self.folder / "tmp/sbx-worker/log"
        return file.read_text(errors="replace") if file.exists() else ""


class Service:
    def __init__(self, settings, machines, on_machine):
        self.settings, self.machines, self.on_machine = settings, machines, on_machine
        self.sandboxes, self.snapshots, self.images, self.volumes = [], {}, {}, {}

    def live(self):
        return [sandbox for sandbox in self.sandboxes if not sandbox.died]

    def expire(self):
        for sandbox in self.live():
            if time.monotonic() >= sandbox.expires:
                sandbox.destroy().join()

    def sandbox(self, name):
        for sandbox in self.live():
            if name in (sandbox.id, sandbox.fields["name"]):
                return sandbox
        raise Refusal(404, f"Sandbox with ID or name {name} not found")

    def createSandbox(self, body):
        snapshot = self.snapshots.get(body.get("snapshot"))
        if "snapshot" in body and (snapshot or {}).get("state") != "active":
            raise Refusal(400, f"Snapshot {body['snapshot']} is not active")
        if body.keys() & DEFAULT_SIZE.keys():
            raise Refusal(400, "Cannot specify Sandbox resources when using a snapshot")
        if len(self.live()) >= self.settings["quota"]:
            raise Refusal(400, "Total CPU limit exceeded. Maximum allowed: 10.")
        if any(sandbox.fields["name"] == body.get("name") for sandbox in self.live()):
            raise Refusal(409, f"Sandbox with name {body['name']} already exists")
        ready = {v["id"]: v["name"] for v in self.volumes.values() if v["state"] == "ready"}
        mounts = {mount["mountPath"]: mount["volumeId"] for mount in body.get("volumes", [])}
        if not ready.keys() >= set(mounts.values()):
            raise Refusal(400, "A volume is not ready")
        size, image = DEFAULT_SIZE, None
        if snapshot:
            size = {"cpu": snapshot["cpu"], "memory": snapshot["mem"], "disk": snapshot["disk"]}
            image = self.images[snapshot["id"]]
        volumes = {path: ready[volume] for path, volume in mounts.items()}
        self.sandboxes.append(Sandbox(self, body, size, image, volumes))
        return 200, self.sandboxes[-1].description()

    def getSandbox(self, sandboxIdOrName):
        return 200, self.sandbox(sandboxIdOrName).description()

    def setTtl(self, sandboxIdOrName, ttlMinutes):
        self.sandbox(sandboxIdOrName).live_for(float(ttlMinutes))
        return self.getSandbox(sandboxIdOrName)

    def deleteSandbox(self, sandboxIdOrName):
        sandbox = self.sandbox(sandboxIdOrName)
        if sandbox.ending or sandbox.fields["state"] == "creating":
            raise Refusal(409, "Sandbox state change in progress")
        sandbox.destroy()
        return 200, sandbox.description()

    def listSandboxes(self, labels="{}", limit="100", cursor="page/0+"):
        """It tells which sandboxes there were, `lag` seconds ago."""
        then, wanted = time.monotonic() - self.settings["lag"], json.loads(labels).items()
        start = int(re.fullmatch(r"page/(\d+)\+", cursor)[1])
        matches = [
            (position, sandbox)
            for position, sandbox in enumerate(self.sandboxes)
            if position >= start and wanted <= sandbox.fields["labels"].items()
            if sandbox.born <= then < (sandbox.died or float("inf"))
        ]
        size = min(int(limit), self.settings["page"])
        return 200, {
            "items": [sandbox.summary() for _, sandbox in matches[:size]],
            "nextCursor": f"page/{matches[size][0]}+" if matches[size:] else None,
        }

    def snapshot(self, name_or_id, by=("name", "id")):
        for snapshot in self.snapshots.values():
            if name_or_id in (snapshot[key] for key in by):
                return snapshot
        raise Refusal(404, f"Snapshot {name_or_id} not found")

    def build(self, snapshot, dockerfile, outcome):
        try:
            if outcome == "fails":
                raise RuntimeError("exit code 100")
            self.images[snapshot["id"]] = self.machines.build(dockerfile, self.settings)
        except RuntimeError as failure:
            snapshot["errorReason"] = str(failure)

    def createSnapshot(self, body):
        if body["name"] in self.snapshots:
            raise Refusal(409, f"Snapshot with name {body['name']} already exists")
        size = {**DEFAULT_SIZE, **body}
        snapshot = self.snapshots[body["name"]] = {
            **DATES,
            **dict.fromkeys(("size", "entrypoint", "errorReason", "lastUsedAt", "sourceSandboxId")),
            "id": str(uuid.uuid4()),
            "name": body["name"],
            "state": "pending",
            "general": False,
            "cpu": size["cpu"],
            "gpu": 0,
            "mem": size["memory"],
            "disk": size["disk"],
        }
        outcome = self.settings["builds"].pop(0) if self.settings["builds"] else "succeeds"
        if outcome != "stalls":
            in_background(self.build, snapshot, body["buildInfo"]["dockerfileContent"], outcome)
        return 200, dict(snapshot)

    def getSnapshot(self, id):
        """Each look moves it on, so that every state is seen."""
        snapshot = self.snapshot(id)
        reply, state = dict(snapshot), snapshot["state"]
        snapshot["state"] = NEXT_SNAPSHOT_STATE.get(state, state)
        if state == "removing":
            del self.snapshots[snapshot["name"]]
        elif state == "building" and snapshot["errorReason"]:
            snapshot["state"] = "build_failed"
        elif state == "building" and snapshot["id"] in self.images:
            snapshot["state"] = "active"
        return 200, reply

    def removeSnapshot(self, id):
        self.snapshot(id, by=["id"])["state"] = "removing"
        return 200, None

    def activateSnapshot(self, id):
        snapshot = self.snapshot(id, by=["id"])
        if snapshot["state"] != "inactive":
            raise Refusal(400, f"Snapshot {id} cannot be activated")
        snapshot["state"] = "pulling"
        return 200, dict(snapshot)

    def createVolume(self, body):
        name = body["name"]
        if name in self.volumes:
            raise Refusal(400, f"Volume with name {name} already exists")
        Path("volumes", name).mkdir(exist_ok=True)
        fields = {"id": str(uuid.uuid4()), "state": "pending_create", "errorReason": None}
        self.volumes[name] = {**OWNER, **DATES, **fields, "name": name}
        return 200, dict(self.volumes[name])

    def getVolumeByName(self, name):
        if name not in self.volumes:
            raise Refusal(404, f"Volume with name {name} not found")
        reply = dict(self.volumes[name])
        self.volumes[name]["state"] = "ready"
        return 200, reply
