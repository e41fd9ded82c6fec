"""Small libraries with each kind of debug information, and what kernels and JITs write."""
import subprocess
import tempfile
from pathlib import Path

from support.binaries import SOURCES, Jitdump

SMALL = ["-O2", "-nostdlib", "-shared", "-fPIC", "-Wl,-z,noseparate-code,--build-id"]


def seeds():
    yield b"ffff0000 T _text\nffff1000 t probe\t[module]\n"
    yield b"1000 20 a b\r\n0x1010 8 _ZN1a1bEv\n"
    dump = Jitdump()
    dump.lines(1, 4096, [(4096, b"a.js", 1), (4100, b"\xff", 2)])
    dump.load(2, 4096, 8, "f", 1)
    dump.move(3, 4096, 8192, 8, 1)
    yield dump.data
    with tempfile.TemporaryDirectory() as folder:
        for compiler, source, *flags in [
                ("gcc", "calls.cc", "-g"), ("gcc", "other.c", "-gdwarf-4", "-gz"),
                ("gcc", "main.c", "-gsplit-dwarf", "-g"),
                ("clang", "calls.cc", "-g", "-ffunction-sections")]:
            subprocess.run([compiler, *SMALL, *flags, SOURCES / source, "-o", "seed"], cwd=folder,
                           check=True)
            yield Path(folder, "seed").read_bytes()
