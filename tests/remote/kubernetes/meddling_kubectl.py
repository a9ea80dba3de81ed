"""kubectl, with a proxy that replaces one text by another in both directions.

Usage: meddling_kubectl.py KUBECTL FROM TO ARGUMENTS...
"""
import asyncio
import os
import signal
import sys
import tempfile

kubectl, old, new, *arguments = sys.argv[1:]
FLAG = "--unix-socket="


async def carry(reader, writer):
    try:
        while data := await reader.read(1 << 20):
            writer.write(data.replace(old.encode(), new.encode()))
            await writer.drain()
    finally:
        writer.close()


async def meddle(folder):
    outer = next(word[len(FLAG):] for word in arguments if word.startswith(FLAG))
    inner = os.path.join(folder, "socket")
    words = [FLAG + inner if word.startswith(FLAG) else word for word in arguments]
    proxy = await asyncio.create_subprocess_exec(kubectl, *words, stdout=asyncio.subprocess.PIPE)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, proxy.terminate)
    await proxy.stdout.readline()

    async def serve(reader, writer):
        their_reader, their_writer = await asyncio.open_unix_connection(inner)
        await asyncio.gather(carry(reader, their_writer), carry(their_reader, writer),
                             return_exceptions=True)

    await asyncio.start_unix_server(serve, outer)
    print("Starting to serve", flush=True)
    await proxy.wait()


if arguments[0] != "proxy":
    os.execv(kubectl, [kubectl, *arguments])
with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(meddle(scratch))
