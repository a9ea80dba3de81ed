"""Inspect's Docker sandbox, through sandbox() in the solver of an eval."""
import json
import os
import pathlib
import sys
import tempfile
import time
import traceback

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

import work

MOST_TURNS = 100
SERVICE = {
    "image": work.IMAGE,
    "x-local": True,
    "network_mode": "none",
    "init": True,
    "cpus": 1,
    "mem_limit": "2g",
}
script_started = None


class NoMoreTurns(Exception):
    """Ends the eval."""


async def exec():
    async def run():
        assert (await sandbox().exec(["true"])).success
    await work.serve_timed(run)
    raise NoMoreTurns


async def script():
    """Timed into the next sample, so as to cover one removal and one start."""
    global script_started
    times = [time.monotonic() - script_started] if script_started else []
    if not work.await_turn(times):
        raise NoMoreTurns
    script_started = time.monotonic()
    await sandbox().write_file("/tmp/script.sh", work.SCRIPT)
    result = await sandbox().exec(["sh", "/tmp/script.sh"])
    assert result.stdout == "hello\n", result


async def output():
    async def run():
        result = await sandbox().exec(["head", "-c", "1G", "/dev/zero"])
        assert result.success, result.stderr
    await work.serve_timed(run)
    raise NoMoreTurns


@solver
def measure():
    async def solve(state, generate):
        await work.chosen(exec, script, output)()
        return state
    return solve


with tempfile.TemporaryDirectory() as folder:
    # The docker program finds Compose, which is installed beside Python, here.
    os.environ["DOCKER_CONFIG"] = folder
    plugins = {"cliPluginsExtraDirs": [f"{sys.prefix}/bin"]}
    pathlib.Path(folder, "config.json").write_text(json.dumps(plugins))
    compose = pathlib.Path(folder, "compose.yaml")
    compose.write_text(json.dumps({"services": {"default": SERVICE}}))
    task = inspect_ai.Task(
        dataset=[Sample(input="none") for _ in range(MOST_TURNS)],
        solver=measure(),
        sandbox=("docker", str(compose)),
    )
    try:
        [log] = inspect_ai.eval(task, model=None, max_samples=1, display="none", log_dir=folder)
    except Exception as error:
        if type(error).__name__ == "PrerequisiteError":
            work.decline(str(error).splitlines()[0])
        # Inspect's own hook prints nothing when its display is off.
        sys.exit(traceback.format_exc())
    if "NoMoreTurns" not in log.error.message:
        sys.exit(log.error.traceback)
