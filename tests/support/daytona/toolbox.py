"""A sandbox's toolbox. Each method in camel case is the operation of that id."""

import contextlib
import os
import signal
import subprocess
import threading
import uuid

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}


class Refusal(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


def kill(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Toolbox:
    def __init__(self, machine):
        self.machine, self.sessions, self.launching = machine, {}, threading.Lock()

    def stop(self):
        """A command that removes its sandbox at once must not overtake the reply to its launch."""
        with self.launching:
            self.machine.stop()

    def spawn(self, argv, env=None, **pipes):
        command = self.machine.command(argv, env or {})
        return subprocess.Popen(**command, **{**PIPES, **pipes}, start_new_session=True)

    def run(self, argv, stdin=b"", env=None, timeout=None):
        process = self.spawn(argv, env)
        try:
            output, _ = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            kill(process)
            raise Refusal(408, "command execution timeout") from None
        return process.returncode, output

    def ExecuteCommand(self, body):
        command, timeout = body["command"].encode(), body.get("timeout", 10)
        with self.launching:
            status, output = self.run(["bash"], command, body.get("envs"), timeout)
        return 200, {"exitCode": status, "result": output.decode(errors="replace")}

    def UploadFile(self, body, path):
        script = 'mkdir -p -- "$(dirname -- "$0")" && cat >"$0"'
        status, output = self.run(["sh", "-c", script, path], body["file"])
        if status:
            raise Refusal(400, output.decode(errors="replace"))
        return 200, {"name": os.path.basename(path), "path": path, "type": "file"}

    def DownloadFile(self, path):
        script = '[ -e "$0" ] || exit 44; [ -d "$0" ] && exit 40; exec cat -- "$0"'
        status, output = self.run(["sh", "-c", script, path])
        if status:
            raise Refusal(*((404, "file not found") if status == 44 else (400, "not a file")))
        return 200, output

    def session(self, name):
        if name not in self.sessions:
            raise Refusal(404, "session not found")
        return self.sessions[name]

    def CreateSession(self, body):
        if body["sessionId"] in self.sessions:
            raise Refusal(409, "session already exists")
        self.sessions[body["sessionId"]] = {}
        return 201, None

    def DeleteSession(self, sessionId):
        for _, process in self.session(sessionId).values():
            if process.poll() is None:
                kill(process)
        del self.sessions[sessionId]
        return 204, None

    def SessionExecuteCommand(self, body, sessionId):
        assert body["runAsync"], "the stand-in does not wait for a session's command"
        commands, name = self.session(sessionId), str(uuid.uuid4())
        process = self.spawn(["bash"], stdout=subprocess.DEVNULL)
        with process.stdin:
            process.stdin.write(body["command"].encode())
        commands[name] = body["command"], process
        return 202, {"cmdId": name}

    def GetSessionCommand(self, sessionId, commandId):
        if commandId not in self.session(sessionId):
            raise Refusal(404, "command not found")
        command, process = self.sessions[sessionId][commandId]
        ending = {} if process.poll() is None else {"exitCode": process.returncode}
        return 200, {"id": commandId, "command": command, **ending}
