#!/usr/bin/env python3
"""Measures --stitch: cuts dumps of 65528 bytes to 8192, and compares its guesses with the truth."""
import argparse
import json
import mmap
import struct
import subprocess
import tempfile
from pathlib import Path

from measure import ROOT, UNSPOOL, Command, environment

SOURCES = ROOT / "bench" / "workloads"
SAMPLE, STACK_USER, DATA_SRC, CUT = 9, 1 << 13, 1 << 15, 8192

Stack = tuple[str, list[str]]


def cut_dumps(recording: Path) -> None:
    """Lowers each dump's count of valid bytes, which perf puts last but for the data source."""
    with recording.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        attrs, _, offset, size = struct.unpack_from("=4Q", data, 24)
        [fields] = struct.unpack_from("=Q", data, attrs + 24)
        if fields // STACK_USER not in (1, 1 | DATA_SRC // STACK_USER):
            raise SystemExit(f"{recording}: its samples do not end with a dump")
        end = offset + size
        while offset < end:
            kind, _, length = struct.unpack_from("=IHH", data, offset)
            offset += length
            if kind == SAMPLE and length > CUT:
                at = offset - (16 if fields & DATA_SRC else 8)
                struct.pack_into("=Q", data, at, min(CUT, *struct.unpack_from("=Q", data, at)))


def stacks(recording: Path, *flags: str) -> list[Stack]:
    lines = subprocess.run([UNSPOOL, "export", "--format", "jsonl", "-q", "-i", recording, *flags],
                           env=environment(recording.parent), check=True, capture_output=True)
    return [(sample["end"], [frame["ip"] for frame in sample["frames"]])
            for sample in map(json.loads, lines.stdout.splitlines())]


def score(name: str, recording: Path) -> None:
    truth = stacks(recording)
    cut_dumps(recording)
    cases = [(true, guess) for true, cut, guess
             in zip(truth, stacks(recording), stacks(recording, "--stitch"))
             if true[0] == "root" and cut[0] == "stack-truncated"]
    completed = [guess == true for true, guess in cases if guess[0] == "root"]
    print(f"{name:10}{len(cases):10}{len(completed):11}{completed.count(False):7}", flush=True)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    workloads: dict[str, Command] = {
        "cxx": ["g++", "-std=c++17", "-O2", "-c", SOURCES / "templates.cc"],
        "python": ["python3", SOURCES / "interpreter.py", "60"],
        "debug": ["./threads", "50"],
        "twins": ["./twins", "1000"],
    }
    print(f"\n{'--stitch':10} truncated  completed  wrong")
    with tempfile.TemporaryDirectory() as scratch:
        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=scratch, env=environment(Path(scratch)), check=True,
                           stdout=subprocess.DEVNULL)

        run("g++", "-std=c++17", "-O2", "-pthread", SOURCES / "threads.cc", "-o", "threads")
        run("gcc", "-O2", SOURCES / "twins.c", "-o", "twins")
        for name, command in workloads.items():
            recording = Path(scratch) / f"{name}.data"
            run("perf", "record", "-q", "-e", "cpu-clock", "-F", "2000", "--call-graph",
                "dwarf,65528", "-o", recording, "--", *command)
            score(name, recording)
            recording.unlink()


if __name__ == "__main__":
    main()
