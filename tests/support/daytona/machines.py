"""The two ways in which the stand-in runs a sandbox. Each has `command` and `stop`."""

import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLONE_NEWNET = 0x40000000
PATH = "/usr/local/bin:/usr/bin:/bin"


def started(argv, **options):
    """A program that has printed a line to say that it is ready."""
    with tempfile.TemporaryFile() as complaints:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": complaints}
        process = subprocess.Popen(argv, **pipes, **options)
        if not process.stdout.readline():
            complaints.seek(0)
            raise RuntimeError(f"{argv[0]} did not start: {complaints.read().decode()}")
    return process


def mount_volume(*arguments):
    return started([sys.executable, "-B", Path(__file__).with_name("volume.py"), *arguments])


class Namespaces:
    """This machine's programs, read-only, with a /tmp, a /run and a /var of the sandbox's own.

    The tests' engine answers at Docker's usual socket, so the cache that locks it is shared too.
    This machine's /var could not be bound while an engine's mounts come and go in it.
    """

    OWN = {"dev", "proc", "run", "tmp", "var", "vault"}
    NO_ENGINE = "#!/bin/sh\necho 'this sandbox cannot run an engine'\nexit 1\n"
    mounts, mounting = {}, threading.Lock()

    @staticmethod
    def build(dockerfile, settings):
        return "this machine"

    @classmethod
    def mounted(cls, volume):
        with cls.mounting:
            if volume not in cls.mounts:
                point = Path("mounts", volume).absolute()
                point.mkdir(parents=True)
                cls.mounts[volume] = point, mount_volume(f"volumes/{volume}", "staging", point)
            return cls.mounts[volume][0]

    def __init__(self, folder, image, volumes, settings, has_engine):
        (folder / "bin").mkdir()
        (folder / "bin/dockerd").write_text(self.NO_ENGINE)
        (folder / "bin/dockerd").chmod(0o755)
        argv = ["bwrap", "--unshare-pid", "--dev", "/dev", "--proc", "/proc", "--dir", "/run/home"]
        argv += ["--symlink", "/run", "/var/run"]
        for entry in Path("/").iterdir():
            if entry.is_symlink():
                argv += ["--symlink", os.readlink(entry), entry]
            elif entry.is_dir() and entry.name not in self.OWN:
                argv += ["--ro-bind", entry, entry]
        argv += ["--bind", folder / "tmp", "/tmp", "--bind", folder / "bin", "/run/bin"]
        argv += ["--bind", settings["cache"], "/run/cache/sbx-lua"]
        argv += ["--bind", settings["engine"], "/run/docker.sock"] if has_engine else []
        for path, volume in volumes.items():
            argv += ["--bind", self.mounted(volume), path]
        with open(folder / "info", "w+") as info:
            argv += ["--info-fd", str(info.fileno()), "sh", "-c", "echo; exec sleep infinity"]
            self.keeper = started(argv, pass_fds=[info.fileno()], env={"PATH": PATH})
        self.pid = json.loads((folder / "info").read_text())["child-pid"]
        self.env = {"PATH": "/run/bin:" + PATH, "HOME": "/run/home", "XDG_CACHE_HOME": "/run/cache"}
        self.env.update(settings["env"])

    def command(self, argv, env):
        entry = ["nsenter", f"--target={self.pid}", "--mount", "--pid", "--root", "--wd"]
        return {"args": entry + argv, "env": {**self.env, **env}}

    def stop(self):
        os.kill(self.pid, signal.SIGKILL)
        self.keeper.wait()


def docker(*arguments, **options):
    return subprocess.check_output(["docker", *arguments], **options).decode().strip()


class Container:
    """The snapshot's own image, with no network, and with the rights to start an engine.

    The stand-in answers on its loopback. No registry does, so `images` are in its engine already.
    """

    RIGHTS = """--cap-add=SYS_ADMIN --cap-add=NET_ADMIN --cap-add=SYS_PTRACE --device=/dev/fuse
        --security-opt=seccomp=unconfined --security-opt=apparmor=unconfined
        --security-opt=systempaths=unconfined""".split()
    BOOT = """set -e
        for point in $(findmnt --list --noheadings --output TARGET --types cgroup,cgroup2); do
            mount -o remount,bind,rw "$point"
        done
        echo; exec cat"""
    LOAD = """dockerd >/dev/null 2>&1 &
        for try in $(seq 600); do docker version >/dev/null 2>&1 && break; sleep 0.1; done
        docker load --quiet; status=$?
        kill $!; wait; exit $status"""

    @staticmethod
    def build(dockerfile, settings):
        script = Path(__file__).with_name("build.lua")
        argv = [settings["program"], script]
        built = subprocess.run(argv, input=dockerfile, capture_output=True, text=True, check=False)
        if built.returncode:
            raise RuntimeError(built.stderr)
        return built.stdout.strip()

    def __init__(self, folder, image, volumes, settings, has_engine):
        argv = ["docker", "run", "--rm", "--interactive", "--init", *self.RIGHTS]
        argv += ["--network=none", f"--cidfile={folder}/id", "--volume=/var/lib/docker"]
        argv += [f"--volume={Path.cwd()}:/.stand-in", f"--volume={folder}/tmp:/tmp"]
        argv += [f"--label=sbx.stand-in={Path.cwd()}"]
        argv += [f"--env={name}={value}" for name, value in settings["env"].items()]
        argv += [image or settings["default_image"], "sh", "-c", self.BOOT]
        self.keeper = started(argv)
        self.id, self.mounts = (folder / "id").read_text(), []
        pid = docker("inspect", "--format={{.State.Pid}}", self.id)
        for path, volume in volumes.items():
            docker("exec", self.id, "mkdir", "-p", path)
            objects = f"/.stand-in/volumes/{volume}"
            self.mounts.append(mount_volume(objects, "/.stand-in/staging", path, pid))
        if image and settings["images"]:
            argv = ["docker", "save", *settings["images"]]
            saving = subprocess.Popen(argv, stdout=subprocess.PIPE)
            docker("exec", "--interactive", self.id, "sh", "-c", self.LOAD, stdin=saving.stdout)
            saving.wait()
        with ThreadPoolExecutor(1) as thread:
            self.listener = thread.submit(self.listen_inside, pid, settings["port"]).result()

    @staticmethod
    def listen_inside(pid, port):
        """Moves the calling thread for good."""
        with open(f"/proc/{pid}/ns/net") as network:
            if ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET):
                raise RuntimeError("cannot enter the container's network")
        return socket.create_server(("127.0.0.1", port))

    def command(self, argv, env):
        entry = ["docker", "exec", "--interactive", *(f"--env={name}" for name in env), self.id]
        return {"args": entry + argv, "env": {**os.environ, **env}}

    def stop(self):
        self.keeper.communicate()
        for mount in self.mounts:
            mount.kill()
            mount.wait()
