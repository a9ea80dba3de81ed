"""SWE-ReX, through DockerDeployment and its runtime."""
import asyncio
import contextlib
import subprocess
import uuid

from swerex.deployment.docker import DockerDeployment
from swerex.runtime import abstract as rex

import work

# SWE-ReX publishes its server's port. On this network, that is on loopback only.
NETWORK = f"sbx-bench-{uuid.uuid4()}"
LOOPBACK = "com.docker.network.bridge.host_binding_ipv4=127.0.0.1"


@contextlib.asynccontextmanager
async def new_runtime():
    flags = [f"--network={NETWORK}", "--cpus=1", "--memory=2g"]
    deployment = DockerDeployment(
        image=work.IMAGE, pull="never", docker_args=flags
    )
    try:
        await deployment.start()
        yield deployment.runtime
    finally:
        await deployment.stop()


async def exec():
    async def run():
        await runtime.execute(rex.Command(command=["true"], check=True))
    async with new_runtime() as runtime:
        await work.serve_timed(run)


async def script():
    async def run():
        path = "/tmp/script.sh"
        async with new_runtime() as runtime:
            await runtime.write_file(
                rex.WriteFileRequest(path=path, content=work.SCRIPT)
            )
            result = await runtime.execute(rex.Command(command=["sh", path]))
        assert result.stdout == "hello\n", result
    await work.serve_timed(run)


async def files():
    """It uploads a folder in one call, but reads one file a call."""
    async def copy(inside, to):
        await runtime.upload(
            rex.UploadRequest(source_path=str(work.FILES), target_path=inside)
        )
        for name in work.NAMES:
            request = rex.ReadFileRequest(path=f"{inside}/{name}")
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            (to / name).write_text((await runtime.read_file(request)).content)
    async with new_runtime() as runtime:
        await work.serve_copies(copy)


def docker(*arguments):
    subprocess.run(["docker", *arguments], check=True)


docker("network", "create", "--opt", LOOPBACK, NETWORK)
try:
    asyncio.run(work.chosen(exec, script, files)())
finally:
    docker("network", "rm", NETWORK)
