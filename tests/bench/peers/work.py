"""What the peers' workers share: taking turns, as ../worker.lua asks."""
import filecmp
import json
import os
import pathlib
import sys
import tempfile
import time
import uuid

IMAGE = os.environ["BENCH_IMAGE"]
FILES = pathlib.Path(os.environ["BENCH_FILES"])
NAMES = [path.relative_to(FILES) for path in FILES.rglob("*.txt")]
SCRIPT = "echo hello"
SECONDS_IN_A_TURN = 0.1

# Whatever a peer prints goes to stderr, and leaves stdout to the samples.
replies = os.fdopen(os.dup(1), "w")
turns = os.fdopen(os.dup(0))
os.dup2(2, 1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def await_turn(times):
    """Hands in the last turn's times. False if there are no more turns."""
    samples = [{"seconds": seconds} for seconds in times]
    print(json.dumps(samples), file=replies, flush=True)
    return turns.readline() != ""


def decline(reason):
    print(json.dumps(reason), file=replies, flush=True)
    sys.exit()


async def timed(action, *arguments):
    started = time.monotonic()
    await action(*arguments)
    return time.monotonic() - started


async def serve(sample):
    times = []
    while await_turn(times):
        ends = time.monotonic() + SECONDS_IN_A_TURN
        times = [await sample()]
        while time.monotonic() < ends:
            times.append(await sample())


async def serve_timed(action):
    await serve(lambda: timed(action))


async def serve_copies(copy):
    """Times copy(inside, to), which must bring FILES back whole."""
    async def sample():
        with tempfile.TemporaryDirectory() as folder:
            to = pathlib.Path(folder, "files")
            seconds = await timed(copy, f"/tmp/{uuid.uuid4()}", to)
            same, _, _ = filecmp.cmpfiles(FILES, to, NAMES, shallow=False)
            assert same == NAMES, "the files differ"
            return seconds
    await serve(sample)


def chosen(*works):
    return {work.__name__: work for work in works}[sys.argv[1]]
