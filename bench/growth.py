#!/usr/bin/env python3
"""Shows how the cost of reading grows: each generated input at a tenth of its size and in full."""
import argparse
import importlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import ROOT, folded, measure

sys.path.insert(0, str(ROOT / "tests" / "support"))
perfdata = importlib.import_module("perfdata")

UNIT_TYPES = 4000  # makes about 1 MB of DWARF


def short_processes(folder: Path, count: int) -> None:
    recording = perfdata.Recording()
    recording.comm(1, "make", exec=True)
    for pid in range(2, count + 2):
        base = 0x550000000000 + pid * 0x100000
        recording.fork(pid, 1)
        recording.comm(pid, "sh", exec=True)
        for library in range(8):
            recording.mmap(pid, base + library * 0x10000, 0x8000, f"/missing/lib{library}.so")
        for step in range(5):
            recording.sample(pid, base + step, chain=[perfdata.USER, base + step, base + 0x10010])
        recording.exit(pid)
        recording.round()
    recording.write(folder / "perf.data")


def jit_mappings(folder: Path, count: int) -> None:
    recording = perfdata.Recording()
    recording.comm(1, "jit", exec=True)
    starts = [0x7f0000000000 + (n * 7919 % count) * 0x2000 for n in range(count)]
    for number, start in enumerate(starts):
        recording.mmap(1, start, 0x1000, "//anon")
        recording.sample(1, start + 4, chain=[perfdata.USER, start + 4, starts[number // 2] + 9])
        if number % 1000 == 0:
            recording.round()
    recording.write(folder / "perf.data")
    (folder / "tmp").mkdir(exist_ok=True)
    (folder / "tmp" / "perf-1.map").write_text("".join(f"{s:x} 100 code_{s:x}\n" for s in starts))


def large_debug_information(folder: Path, units: int) -> None:
    """One unit is sampled; the others are copies of a unit that is all types."""
    fields = " ".join(f"long f{n};" for n in range(16))
    (folder / "unit.c").write_text(
        "".join(f"struct s{n} {{ {fields} }};\n" for n in range(UNIT_TYPES))
        + "__attribute__((used)) static int pad(void) { return 1; }\n")
    (folder / "main.c").write_text("void _start(void) { for (;;); }\n")
    subprocess.run("gcc -g -fno-eliminate-unused-debug-types -c unit.c main.c && gcc -nostdlib "
                   "-static -Wl,-Ttext=0x401000 -o large main.o" + " unit.o" * units,
                   shell=True, check=True, cwd=folder)
    recording = perfdata.Recording()
    recording.mmap(1, 0x401000, 0x10000, "/large", offset=0x1000)
    for _ in range(1000):
        recording.sample(1, 0x401004, chain=[perfdata.USER, 0x401004])
    recording.write(folder / "perf.data")


CASES: list[tuple[str, Callable[[Path, int], None], int]] = [
    ("short processes", short_processes, 10_000),
    ("JIT mappings", jit_mappings, 100_000),
    ("1 MB units of DWARF, one sampled", large_debug_information, 500),
]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(f"\n{'':42}CPU s at 1/10   in full  ratio  peak MB")
    for name, generate, size in CASES:
        costs = []
        for count in size // 10, size:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                generate(folder, count)
                costs.append(measure(folded(folder / "perf.data", "--symfs", scratch), folder, 3))
        print(f"{size:7} {name:34}{costs[0].cpu:13.3f}{costs[1].cpu:10.3f}"
              f"{costs[1].cpu / costs[0].cpu:7.1f}{costs[1].megabytes:9.0f}", flush=True)


if __name__ == "__main__":
    main()
