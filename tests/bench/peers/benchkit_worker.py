"""BenchKit, through run_python_script and the variable that names a ready image for it."""
import asyncio
import os

from benchkit import sandbox

import work


async def script():
    async def run():
        result = sandbox.run_python_script(work.SCRIPT)
        assert result.stdout == "hello\n", result
    os.environ["BENCHKIT_MC_ARENA_IMAGE"] = work.IMAGE
    await work.serve_timed(run)


asyncio.run(work.chosen(script)())
