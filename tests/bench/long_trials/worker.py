"""Measures whole runs of suite.lua, as ../worker.lua asks: worker.py PROGRAM AGENT:STEPS:TRIALS"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from endpoint import Endpoint

LINES = 160
AGENTS = {
    "bash": ["--agent=bash"],
    "gateway": ["--agent=command", "--command=exec perl /tmp/agent.pl"],
}


def measure_host(argv):
    """Reads the host's own counters, without its children's, between its end and its reaping."""
    host = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    os.waitid(os.P_PID, host.pid, os.WEXITED | os.WNOWAIT)
    times = Path(f"/proc/{host.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    io = Path(f"/proc/{host.pid}/task/{host.pid}/io").read_text().split()
    _, status, usage = os.wait4(host.pid, 0)
    host.returncode = os.waitstatus_to_exitcode(status)
    assert host.returncode == 0, f"the run ended with {host.returncode}"
    return {
        "cpu": sum(map(int, times)) / os.sysconf("SC_CLK_TCK"),
        "written": int(io[io.index("wchar:") + 1]),
        "bytes": usage.ru_maxrss * 1024,
    }


def check_trial(out, result, steps):
    assert result["outcome"] == "pass" and result["reason"] is None, result
    # Not parsed, since a child's peak memory starts from this process's own.
    trajectory = (out / result["folder"] / "trajectory.json").read_bytes()
    lines = trajectory.count(b"] = read(") - trajectory.count(b"%03d] = read(")
    assert lines == steps * LINES, f"the trajectory has {lines} lines of output"
    return len(trajectory)


def take_sample(program, agent, endpoint, trials):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        sample = measure_host(
            [program, Path(__file__).with_name("suite.lua"), f"--out={out}", "--engine=local"]
            + [f"--tasks={trials}", f"--jobs={trials}", "--trial-retries=0", "--time=2h"]
            + ["--model=scripted", f"--base-url={endpoint.url}", "--retries=0"]
            + [f"--max-steps={endpoint.steps + 1}", *AGENTS[agent]]
        )
        results = [json.loads(line) for line in (out / "results.jsonl").read_text().splitlines()]
        assert len(results) == trials, f"there are {len(results)} results"
        sample["kept"] = sum(check_trial(out, result, endpoint.steps) for result in results)
        sample["clock"] = max(result["seconds"]["agent"] for result in results)
        return sample


def main(program, work):
    agent, steps, trials = work.split(":")
    # A first, short run makes the image and this build's layer for it.
    take_sample(program, agent, Endpoint(1), 1)
    endpoint = Endpoint(int(steps))
    print("[]", flush=True)
    for _ in sys.stdin:
        print(json.dumps([take_sample(program, agent, endpoint, int(trials))]), flush=True)


main(*sys.argv[1:])
