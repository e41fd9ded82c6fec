#!/usr/bin/env python3
"""Measures `unspool record` beside `perf record` with the largest stack dump."""
import argparse
import ctypes
import json
import math
import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from itertools import cycle, islice, permutations
from pathlib import Path
from statistics import median
from typing import Any

from measure import ROOT, UNSPOOL, Command, environment

SOURCES = ROOT / "bench" / "workloads"
ALONE, PERF, OURS = "alone", "perf record", "unspool record"
RECORDERS: dict[str, Command] = {
    PERF: ["perf", "record", "-q", "--call-graph", "dwarf,65528"],
    OURS: [UNSPOOL, "record", "-q"],
}
# Each keeps a tenth of a CPU busy, for ever.
ENDLESS: dict[str, Command] = {
    "one process": ["python3", "-c", "import json, time\nwhile True:\n"
                    " json.loads(json.dumps(list(range(50000)))); time.sleep(0.09)"],
    "short processes": ["sh", "-c", f"while sh '{SOURCES}/processes.sh' 1; do sleep 0.3; done"],
}


@dataclass
class Run:
    workload_wall: float
    workload_cpu: float
    recorder_cpu: float


def own_cpu_seconds(pid: int) -> float:
    """Without its children, which the usage from wait4() includes."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise SystemExit(f"cannot read the CPU clock of process {pid}")
    return time.clock_gettime(clock.value)


def run(recorder: Command, workload: Command, folder: Path) -> Run:
    (folder / "perf.data").unlink(missing_ok=True)
    child = subprocess.Popen([*recorder, "/usr/bin/time", "-f", "%e", "-o", "wall", *workload],
                             cwd=folder, env=environment(folder), stdout=subprocess.DEVNULL)
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    own = own_cpu_seconds(child.pid)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise SystemExit(f"{child.args!r} failed")
    return Run(float((folder / "wall").read_text()), usage.ru_utime + usage.ru_stime - own, own)


def ask(command: str, folder: Path) -> Any:
    return json.loads(subprocess.run([UNSPOOL, command, "-q", "--json"], cwd=folder, check=True,
                                     env=environment(folder), capture_output=True).stdout)


def count_file(folder: Path) -> Counter[str]:
    check = ask("check", folder)
    return Counter(check["ends"], samples=check["samples"], lost=check["lost"],
                   bytes=(folder / "perf.data").stat().st_size)


def describe_files(counts: Counter[str]) -> str:
    samples, lost = counts["samples"], counts["lost"]
    with_stack = samples - counts["kernel-thread"] - counts["no-stack"]
    return (f"{samples:9}{100 * lost / (samples + lost):8.2f}"
            f"{100 * counts['root'] / with_stack:9.2f}{counts['bytes'] / samples:14.0f}")


def ratios(these: list[float], those: list[float]) -> list[float]:
    return sorted(this / that for this, that in zip(these, those))


def describe_median(ordered: list[float]) -> str:
    """With the ranks between which the true median lies, nineteen times in twenty."""
    rank = max(0, int(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered)) - 0.5))
    return f"{median(ordered):.3f} ({ordered[rank]:.3f} to {ordered[-1 - rank]:.3f})"


def compare(name: str, workload: Command, frequency: int, runs: int, folder: Path) -> None:
    """The machine's speed drifts, so times are compared within a round, and who goes first changes
    from round to round. The shares are over the samples of all rounds."""
    contenders: dict[str, Command] = {ALONE: []}
    contenders |= {who: [*start, "-F", str(frequency), "--"] for who, start in RECORDERS.items()}
    results: dict[str, list[Run]] = {who: [] for who in contenders}
    files: dict[str, Counter[str]] = {who: Counter() for who in RECORDERS}
    for order in islice(cycle(permutations(contenders)), runs):
        for who in order:
            results[who].append(run(contenders[who], workload, folder))
            if who in RECORDERS:
                files[who] += count_file(folder)
    wall = {who: [r.workload_wall for r in some] for who, some in results.items()}
    cpu = {who: [r.workload_cpu for r in some] for who, some in results.items()}
    own = {who: [r.recorder_cpu for r in some] for who, some in results.items()}
    print(f"\n{f'{name}, {frequency} Hz':22} wall/alone  CPU/alone  recorder CPU s"
          "  samples  lost %  whole %  bytes/sample")
    for who in RECORDERS:
        print(f"  {who:20}{median(ratios(wall[who], wall[ALONE])):11.3f}"
              f"{median(ratios(cpu[who], cpu[ALONE])):11.3f}{median(own[who]):16.3f}"
              f"{describe_files(files[who])}")
    print(f"  unspool/perf: wall {describe_median(ratios(wall[OURS], wall[PERF]))},"
          f" recorder CPU {describe_median(ratios(own[OURS], own[PERF]))}", flush=True)


def private_megabytes(pid: int) -> float:
    """Leaves out the rings and the mapped binaries."""
    match = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    if not match:
        raise SystemExit("the recorder ended early")
    return int(match[1]) / 1024


def watch_memory(seconds: float, folder: Path) -> None:
    print(f"\nprivate MB of unspool record after each tenth of {seconds:g} s", flush=True)
    recorders = {name: subprocess.Popen([*RECORDERS[OURS], "-o", "/dev/null", "--", *workload],
                                        cwd=folder, env=environment(folder),
                                        stdout=subprocess.DEVNULL)
                 for name, workload in ENDLESS.items()}
    sizes: dict[str, list[float]] = {name: [] for name in recorders}
    try:
        for _ in range(10):
            time.sleep(seconds / 10)
            for name, recorder in recorders.items():
                sizes[name].append(private_megabytes(recorder.pid))
    finally:
        for recorder in recorders.values():
            recorder.terminate()
            recorder.wait()
    for name, row in sizes.items():
        print(f"  {name:18}{''.join(f'{size:6.1f}' for size in row)}"
              f"   last/second {row[-1] / row[1]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=18, help="0 measures memory alone")
    parser.add_argument("--duration", type=float, default=600, metavar="SECONDS",
                        help="how long to watch the recorder's memory; 0 leaves that out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if options.runs:
            compiler = ["g++", "-std=c++17", "-O2"]
            subprocess.run([*compiler, "-pthread", SOURCES / "threads.cc", "-o", "threads"],
                           cwd=folder, check=True)
            compiling: Command = [*compiler, "-c", SOURCES / "templates.cc"]
            compare("g++", compiling, 999, options.runs, folder)
            compare("threads", ["./threads", "30"], 999, options.runs, folder)
            # Shorter, since perf now writes 650 MB a second.
            compare("g++ parser", [*compiling, "-fsyntax-only"], 10000, options.runs, folder)
            compare("threads", ["./threads", "10"], 10000, options.runs, folder)
            compare("32 threads", ["./threads", "2", "32"], 10000, options.runs, folder)
        if options.duration:
            watch_memory(options.duration, folder)


if __name__ == "__main__":
    main()
