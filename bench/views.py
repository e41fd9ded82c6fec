#!/usr/bin/env python3
"""Measures each view of a recording of g++ against `report`. The target is under twice its cost."""
import argparse
import subprocess
import tempfile
from pathlib import Path

from measure import ROOT, UNSPOOL, Command, environment, measure_in_turns

# By name: the command, and how many times it reads the recording.
VIEWS = {
    "report": ("report", 1),
    "timeline": ("report --timeline", 1),
    "a range of time": ("report --time 10%-90%", 1),
    "several keys": ("report --sort comm,dso,symbol", 1),
    "a field as key": ("report --sort cpu", 1),
    "a filter": ("report --filter cpu>=0", 1),
    "two recordings": ("report -i perf.data -i perf.data", 2),
    "diff, five runs a side": ("diff" + " perf.data" * 5 + " vs" + " perf.data" * 5, 10),
    "flame --invert": ("flame --invert -o flame.svg", 1),
    "flame --own": ("flame --own=cc1plus -o flame.svg", 1),
    "annotate": ("annotate ggc_internal_alloc", 1),
    "flame, with instructions": ("flame", 1),
    "firefox": ("export --format firefox", 1),
    "perfetto": ("export --format perfetto", 1),
    "otlp": ("export --format otlp", 1),
}


def record(folder: Path, scale: int) -> None:
    sources = [ROOT / "bench" / "workloads" / "templates.cc"] * scale
    command: Command = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "8000", "--sample-cpu",
                        "--call-graph", "dwarf", "-o", "perf.data", "--", "g++", "-std=c++17",
                        "-O2", "-c", *sources]
    subprocess.run(command, cwd=folder, env=environment(folder), check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="the length of the workload")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        folder = Path(scratch)
        record(folder, options.scale)
        commands: dict[str, Command] = {name: ["env", "-C", folder, UNSPOOL, *words.split()]
                                        for name, (words, _) in VIEWS.items()}
        costs = measure_in_turns(commands, folder, options.runs)
    base = costs["report"]
    print(f"\n{'':24}{'CPU ms':>8}{'peak MB':>9}   against report, for each recording read")
    for name, cost in costs.items():
        reads = VIEWS[name][1]
        print(f"{name:24}{cost.cpu * 1000:8.0f}{cost.megabytes:9.0f}"
              f"{cost.cpu / base.cpu / reads:8.2f}x time"
              f"{cost.megabytes / base.megabytes / reads:8.2f}x memory")


if __name__ == "__main__":
    main()
