#!/usr/bin/env python3
"""Measures reading recordings, beside perf, samply (if it is on PATH) and cat."""
import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from measure import ROOT, UNSPOOL, Command, Cost, environment, folded, measure

SOURCES = ROOT / "bench" / "workloads"
PERF = "perf script --no-inline"
SAMPLY = "samply import"
FOLDED = "folded"


def record_workloads(folder: Path, scale: int) -> None:
    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=folder, env=environment(folder / "home"), check=True,
                       stdout=subprocess.DEVNULL)

    (folder / "home").mkdir(parents=True, exist_ok=True)
    compiler: Command = ["g++", "-std=c++17", "-O2", "-g", "-pthread", SOURCES / "threads.cc"]
    run(*compiler, "-o", "threads")
    run(*compiler, "-fno-omit-frame-pointer", "-o", "threads-fp")
    dumps = ["-F", "8000", "--call-graph", "dwarf"]
    workloads: dict[str, tuple[list[str], Command]] = {
        "cxx": (dumps, ["g++", "-std=c++17", "-O2", "-c", *[SOURCES / "templates.cc"] * scale]),
        "python": (dumps, ["python3", SOURCES / "interpreter.py", str(80 * scale)]),
        "debug": (dumps, [folder / "threads", str(50 * scale)]),
        "build": (dumps, ["sh", SOURCES / "processes.sh", str(150 * scale)]),
        "fp": (["-F", "20000", "-g"], [folder / "threads-fp", str(200 * scale)]),
    }
    for name, (options, command) in workloads.items():
        print(f"recording {name}.data", flush=True)
        (folder / f"{name}.data").unlink(missing_ok=True)
        run("perf", "record", "-q", "-e", "cpu-clock", *options, "-o", f"{name}.data", "--",
            *command)


def contenders(recording: Path, scratch: Path) -> dict[str, Command]:
    commands: dict[str, Command] = {
        "cat": ["cat", recording],
        PERF: ["perf", "script", "--no-inline", "-i", recording],
    }
    if samply := shutil.which("samply"):
        commands[SAMPLY] = [samply, "import", "--save-only", "-o", scratch / "p.json", recording]
    return commands | {
        "folded --no-inline": folded(recording, "--no-inline"),
        FOLDED: folded(recording),
        "script": [UNSPOOL, "script", "-i", recording],
        "flame": [UNSPOOL, "flame", "-i", recording, "-o", scratch / "flame.html"],
        "pprof": [UNSPOOL, "export", "--format", "pprof", "-i", recording],
    }


def show(recording: Path, costs: dict[str, Cost]) -> None:
    def ratio(top: str, bottom: str) -> str:
        known = top in costs and bottom in costs
        return f"{costs[top].cpu / costs[bottom].cpu:.1f}" if known else "-"

    print(f"\n{f'{recording.name}, {recording.stat().st_size / 1e6:.0f} MB':26}"
          "  CPU s  wall s  peak MB  perf/this  samply/this  this/folded")
    for name, cost in costs.items():
        print(f"  {name:24}{cost.cpu:7.3f}{cost.wall:8.3f}{cost.megabytes:9.0f}"
              f"{ratio(PERF, name):>11}{ratio(SAMPLY, name):>13}{ratio(name, FOLDED):>13}",
              flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=Path, help="a folder of *.data; its home/ is HOME")
    parser.add_argument("--scale", type=int, default=1, help="the length of our own workloads")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    folder = (options.recordings or ROOT / "build" / "bench").resolve()
    if not options.recordings:
        record_workloads(folder, options.scale)
    recordings = sorted(folder.glob("*.data"))
    if not recordings:
        parser.error(f"{folder} holds no *.data")
    home = folder / "home" if (folder / "home").is_dir() else Path.home()
    for recording in recordings:
        with tempfile.TemporaryDirectory() as scratch:
            show(recording, {name: measure(command, home, options.runs)
                             for name, command in contenders(recording, Path(scratch)).items()})
        one, two = (measure(folded(recording, "--jobs", jobs), home, options.runs) for jobs in "12")
        piped = measure(folded("-"), home, 1, feed=recording)
        print(f"  folded: wall time of --jobs 1 / --jobs 2 {one.wall / two.wall:.2f}; "
              f"from a pipe {piped.cpu:.3f} CPU s, {piped.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
