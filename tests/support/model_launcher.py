"""Forks a model_server for each endpoint of a spec, since Python takes long to start.

It answers each line of stdin with one line, and stops its servers when stdin ends.

    start FOLDER    PID PORT
    stop PID        stopped
"""

import os
import signal
import sys

from model_server import Server

running = set()


def start(folder):
    os.chdir(folder)
    with Server() as server:
        pid = os.fork()
        if pid == 0:
            try:
                server.serve_forever()
            finally:
                os._exit(1)
    running.add(pid)
    return f"{pid} {server.server_port}"


def stop(pid):
    running.remove(int(pid))
    os.kill(int(pid), signal.SIGKILL)
    os.waitpid(int(pid), 0)
    return "stopped"


try:
    for line in sys.stdin:
        verb, argument = line.rstrip("\n").split(" ", 1)
        print({"start": start, "stop": stop}[verb](argument), flush=True)
finally:
    for left in list(running):
        stop(left)
