#!/usr/bin/env python3
"""Measures reading recordings, beside perf, samply and cat."""
import argparse
import subprocess
import tempfile
from pathlib import Path

import peers
from measure import ROOT, UNSPOOL, Command, Cost, environment, folded, measure, measure_in_turns
from shares import SERIAL, shares, speedup

SOURCES = ROOT / "bench" / "workloads"
PERF = "perf script --no-inline"
SAMPLY = "samply import"
FOLDED = "folded"
BARE = "folded --no-inline"
ONE_JOB, TWO_JOBS = "folded --jobs 1", "folded --jobs 2"

Table = dict[str, dict[str, str]]  # by row, then by recording


def record_workloads(folder: Path, scale: int) -> None:
    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=folder, env=environment(folder / "home"), check=True,
                       stdout=subprocess.DEVNULL)

    (folder / "home").mkdir(parents=True, exist_ok=True)
    compiler: Command = ["g++", "-std=c++17", "-O2", "-g", "-pthread", SOURCES / "threads.cc"]
    run(*compiler, "-o", "threads")
    run(*compiler, "-fno-omit-frame-pointer", "-o", "threads-fp")
    dumps: Command = ["perf", "record", "-F", "8000", "--call-graph", "dwarf"]
    ours: Command = [UNSPOOL, "record", "-F", "8000"]
    cxx: Command = ["g++", "-std=c++17", "-O2", "-c", *[SOURCES / "templates.cc"] * scale]
    debug: Command = [folder / "threads", str(50 * scale)]
    workloads: dict[str, tuple[Command, Command]] = {
        "build": (dumps, ["sh", SOURCES / "processes.sh", str(150 * scale)]),
        "cxx": (dumps, cxx),
        "debug": (dumps, debug),
        "fp": (["perf", "record", "-F", "20000", "-g"], [folder / "threads-fp", str(200 * scale)]),
        "python": (dumps, ["python3", SOURCES / "interpreter.py", str(80 * scale)]),
        "own-cxx": (ours, cxx),
        "own-debug": (ours, debug),
    }
    for name, (recorder, command) in workloads.items():
        print(f"recording {name}.data", flush=True)
        (folder / f"{name}.data").unlink(missing_ok=True)
        run(*recorder, "-q", "-e", "cpu-clock", "-o", f"{name}.data", "--", *command)


def contenders(recording: Path, scratch: Path, perf: Command,
               samply: Path | None) -> dict[str, Command]:
    commands: dict[str, Command] = {
        "cat": ["cat", recording],
        PERF: [*perf, "script", "--no-inline", "-i", recording],
    }
    if samply:
        commands[SAMPLY] = [samply, "import", "--save-only", "-o", scratch / "p.json", recording]
    return commands | {
        BARE: folded(recording, "--no-inline"),
        FOLDED: folded(recording),
        "script": [UNSPOOL, "script", "-i", recording],
        "flame": [UNSPOOL, "flame", "-i", recording, "-o", scratch / "flame.html"],
        "report": [UNSPOOL, "report", "-i", recording],
        "pprof": [UNSPOOL, "export", "--format", "pprof", "-i", recording],
    }


def figures(recording: Path, home: Path, costs: dict[str, Cost], runs: int) -> dict[str, str]:
    column = {"size, MB": f"{recording.stat().st_size / 1e6:.0f}"}
    column |= {f"{name}, CPU ms": f"{cost.cpu * 1000:.0f}" for name, cost in costs.items()}
    for top, bottom in ((SAMPLY, FOLDED), (SAMPLY, BARE), (PERF, FOLDED)):
        if top in costs:
            column[f"{top.split()[0]} / {bottom}"] = f"{costs[top].cpu / costs[bottom].cpu:.1f}"
    column |= {f"{name.split()[0]}, peak MB": f"{costs[name].megabytes:.0f}"
               for name in (PERF, SAMPLY, FOLDED) if name in costs}
    piped = measure(folded("-"), home, 1, feed=recording)
    column["folded from a pipe, peak MB"] = f"{piped.megabytes:.0f}"
    jobs = measure_in_turns({ONE_JOB: folded(recording, "--jobs", "1"),
                             TWO_JOBS: folded(recording, "--jobs", "2")}, home, runs)
    column["wall time, --jobs 1 / --jobs 2"] = f"{jobs[ONE_JOB].wall / jobs[TWO_JOBS].wall:.2f}"
    parts = shares(folded(recording, "--jobs", "1"), home, runs)
    column |= {f"{name}, %": f"{100 * share:.0f}" for name, share in parts.items()}
    serial = sum(parts[name] for name in SERIAL)
    return column | {"serial, %": f"{100 * serial:.0f}",
                     "speedup on 16 cores, at least": f"{speedup(serial, 16):.1f}"}


def show(columns: Table) -> None:
    print(f"\n{'':34}" + "".join(f"{name:>11}" for name in columns))
    for row in next(iter(columns.values())):
        print(f"{row:34}" + "".join(f"{column[row]:>11}" for column in columns.values()))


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
    perf, samply = peers.current_perf(), peers.from_conda_forge("samply")
    print(peers.version(perf), peers.version([samply]) if samply else "no samply", sep="; ")
    columns: Table = {}
    for recording in recordings:
        print(f"reading {recording.name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            commands = contenders(recording, Path(scratch), perf, samply)
            costs = measure_in_turns(commands, home, options.runs)
        columns[recording.stem] = figures(recording, home, costs, options.runs)
    show(columns)


if __name__ == "__main__":
    main()
