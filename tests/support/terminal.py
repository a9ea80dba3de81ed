"""Plays a person at a terminal: terminal.py STEPS COMMAND...

STEPS is a JSON list of ["type", KEYS], ["await", TEXT], ["resize", ROWS, COLUMNS] and
["signal", NAME]. Prints, as JSON, the screen, the exit status, and whether the terminal was ever
raw. It fails unless the terminal ends with the settings that it began with.
"""
import fcntl
import json
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time

PATIENCE = 120


class Terminal:
    def __init__(self, command):
        self.master, self.slave = os.openpty()
        self.screen, self.seen = b"", 0
        self.resize(31, 101)
        self.usual = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(
            command, stdin=self.slave, stdout=self.slave, stderr=self.slave,
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def read(self, seconds):
        ready = select.select([self.master], [], [], seconds)[0]
        if ready:
            self.screen += os.read(self.master, 65536)
        return ready

    def read_until(self, condition, what):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                self.process.kill()
                sys.exit(f"waited in vain for {what!r}:\n{self.screen[-4000:]}")
            self.read(0.02)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        self.read_until(lambda: text.encode() in self.screen[self.seen:], text)
        self.seen = self.screen.index(text.encode(), self.seen) + len(text.encode())

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def signal(self, name):
        self.process.send_signal(signal.Signals["SIG" + name])

    def is_usual(self):
        return termios.tcgetattr(self.slave) == self.usual

    def finish(self):
        self.read_until(lambda: self.process.poll() is not None, "the exit")
        self.read_until(self.is_usual, "the terminal's usual settings")
        while self.read(0):
            pass


def main():
    terminal = Terminal(sys.argv[2:])
    actions = {"type": terminal.type, "await": terminal.expect, "resize": terminal.resize,
               "signal": terminal.signal}
    was_raw = False
    for action, *arguments in json.loads(sys.argv[1]):
        was_raw |= not terminal.is_usual()
        actions[action](*arguments)
    terminal.finish()
    print(json.dumps({"screen": terminal.screen.decode(errors="replace"),
                      "code": terminal.process.returncode, "was_raw": was_raw}))


main()
