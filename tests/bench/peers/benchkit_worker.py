"""BenchKit, through the public names of benchkit.sandbox."""
import asyncio
import os
import socket

from benchkit import sandbox
from benchkit.client import InferenceClient

import work


class BuiltImage(sandbox.LatestPiImage):
    """The benchmark's image, in place of one that BenchKit would build."""

    def prepare(self):
        return self.image


# Its proxy must be given an endpoint, which nothing here calls.
endpoint = socket.create_server(("127.0.0.1", 0))


def new_environment():
    url = f"http://127.0.0.1:{endpoint.getsockname()[1]}/v1"
    client = InferenceClient(url, requested_provider="openai")
    image = BuiltImage(image=work.IMAGE, always_cleanup_image=False)
    return sandbox.DockerTaskEnvironment(client, "none", image)


async def exec():
    async def run():
        box.exec(["true"])
    with new_environment() as box:
        await work.serve_timed(run)


async def script():
    async def run():
        result = sandbox.run_python_script(work.SCRIPT)
        assert result.stdout == "hello\n", result
    os.environ["BENCHKIT_MC_ARENA_IMAGE"] = work.IMAGE
    await work.serve_timed(run)


async def files():
    async def copy(inside, to):
        box.upload(work.FILES, inside)
        box.download(inside, to)
    with new_environment() as box:
        await work.serve_copies(copy)


async def environment():
    async def run():
        with new_environment():
            pass
    await work.serve_timed(run)


asyncio.run(work.chosen(exec, script, files, environment)())
