"""A folder mounted as object storage: a file is written once from start to end, and appears whole.

Usage: volume.py OBJECTS STAGING MOUNT_POINT [PID]. With a PID, the paths are that process's.
"""

import ctypes
import errno
import os
import stat
import sys
import uuid

import fusepy

CLONE_NEWNS = 0x20000


def refuse(*_):
    raise fusepy.FuseOSError(errno.EPERM)


class OperationsWithFlock(ctypes.Structure):
    """fusepy stops short of flock, which the kernel would then grant by itself."""

    FLOCK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int)
    SKIPPED = [(name, ctypes.c_void_p) for name in ("poll", "write_buf", "read_buf")]
    _fields_ = fusepy.fuse_operations._fields_ + SKIPPED + [("flock", FLOCK)]


class Mount(fusepy.FUSE):
    def flock(self, *_):
        return -errno.ENOLCK

    lock = flock


class Objects(fusepy.Operations):
    use_ns = True
    rename = link = symlink = mknod = chmod = chown = truncate = flock = lock = refuse

    def __init__(self, objects, staging):
        self.objects, self.staging = objects, staging
        self.uploads = {}  # by descriptor: the path, and the file that is staged for it

    def init(self, _):
        print("mounted", flush=True)

    def getattr(self, path, info=None):
        staged = (file for target, file in self.uploads.values() if target == path)
        try:
            status = os.fstat(info.fh) if info else os.stat(self.objects + path)
        except FileNotFoundError:
            status = os.stat(next(staged, ""))
        is_folder = stat.S_ISDIR(status.st_mode)
        return {
            "st_mode": stat.S_IFDIR | 0o777 if is_folder else stat.S_IFREG | 0o666,
            "st_nlink": 1,
            "st_size": status.st_size,
            "st_mtime": status.st_mtime_ns,
        }

    def readdir(self, path, _):
        return [".", "..", *os.listdir(self.objects + path)]

    def mkdir(self, path, _):
        os.mkdir(self.objects + path)

    def rmdir(self, path):
        os.rmdir(self.objects + path)

    def unlink(self, path):
        os.unlink(self.objects + path)

    def utimens(self, path, _):
        if all(target != path for target, _ in self.uploads.values()):
            refuse()

    def create(self, path, _, info):
        if info.flags & os.O_APPEND:
            refuse()
        file = f"{self.staging}/{uuid.uuid4()}"
        info.fh, info.direct_io = os.open(file, os.O_WRONLY | os.O_CREAT, 0o666), True
        self.uploads[info.fh] = path, file
        return 0

    def open(self, path, info):
        if info.flags & os.O_ACCMODE != os.O_RDONLY:
            return self.create(path, None, info) if info.flags & os.O_TRUNC else refuse()
        info.fh, info.direct_io = os.open(self.objects + path, os.O_RDONLY), True
        return 0

    def read(self, _, size, offset, info):
        return os.pread(info.fh, size, offset)

    def write(self, _, data, offset, info):
        if offset != os.fstat(info.fh).st_size:
            refuse()
        return os.write(info.fh, data)

    def publish(self, descriptor):
        path, file = self.uploads.pop(descriptor)
        os.makedirs(os.path.dirname(self.objects + path), exist_ok=True)
        os.replace(file, self.objects + path)

    def flush(self, _, info):
        # A shell closes a copy of the descriptor before anything is written.
        if info.fh in self.uploads and os.fstat(info.fh).st_size > 0:
            self.publish(info.fh)

    def release(self, _, info):
        if info.fh in self.uploads:
            self.publish(info.fh)
        os.close(info.fh)


def main(objects, staging, mount_point, pid=None):
    if pid and ctypes.CDLL(None).setns(os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY), CLONE_NEWNS):
        sys.exit("cannot enter the sandbox")
    fusepy.fuse_operations = OperationsWithFlock
    flags = "foreground nothreads raw_fi allow_other atomic_o_trunc big_writes hard_remove"
    options = {**dict.fromkeys(flags.split(), True), "attr_timeout": 0, "entry_timeout": 0}
    Mount(Objects(objects, staging), mount_point, **options)


main(*sys.argv[1:])
