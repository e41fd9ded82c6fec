"""Runs the program with its output on a pseudo-terminal."""
import contextlib
import os
import pty
import struct
import subprocess
import termios
import tty
from fcntl import ioctl

from support.program import UNSPOOL


def on_terminal(test, *arguments, columns=80, rows=24, **environment):
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    output = b""
    with subprocess.Popen([UNSPOOL, *arguments, "-q"], cwd=test.dir, stdout=theirs, stderr=theirs,
                          env={"HOME": str(test.dir), "LC_ALL": "C.UTF-8", **environment}) as run:
        os.close(theirs)
        # The end shows as an error on Linux.
        with contextlib.suppress(OSError):
            while data := os.read(ours, 1 << 16):
                output += data
    os.close(ours)
    test.assertEqual(run.returncode, 0, output)
    return output.decode()
