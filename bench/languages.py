#!/usr/bin/env python3
"""Measures the stacks of Python, Java and node, and what recording them costs, beside py-spy, the
JDK's Flight Recorder and node's own profiler."""
import argparse
import json
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import cycle, islice, permutations
from pathlib import Path
from statistics import median
from typing import Any

from measure import UNSPOOL, Command, environment, from_tests, side_by_side
from peers import from_conda_forge

programs = from_tests("runtimes.programs")
real_calls = from_tests("runtimes.real_calls")

HERTZ = 999
ALONE, BARE, OURS = "alone", "no stacks", "unspool"
PYTHON, JAVA = "/usr/bin/python3", "/usr/bin/java"
UNPARSE = ("import ast, pathlib, sys\n"
           "for path in sorted(pathlib.Path(ast.__file__).parent.glob('*.py'))[:int(sys.argv[1])]:"
           "\n    ast.unparse(ast.parse(path.read_bytes()))")


@dataclass
class Workload:
    name: str
    language: str
    command: Command
    known_paths: bool


def write_java_sources(folder: Path, count: int) -> None:
    for number in range(count):
        methods = "".join(
            f"static Map<String, List<Integer>> f{n}(List<String> words) {{ return words.stream()"
            f".filter(w -> w.length() > {n}).collect(Collectors.groupingBy(w -> w + {n}, "
            "Collectors.mapping(String::length, Collectors.toList()))); }\n" for n in range(10))
        (folder / f"C{number}.java").write_text(
            f"import java.util.*; import java.util.stream.*; class C{number} {{\n{methods}}}\n")
    (folder / "sources").write_text("".join(f"C{number}.java\n" for number in range(count)))


def workloads(folder: Path, scale: float) -> list[Workload]:
    for language in programs.SOURCES:
        programs.prepare(folder, language, programs.java_home(JAVA))
    write_java_sources(folder, int(20 * scale) + 1)
    (folder / "empty.ts").write_text("export const answer: number = 42;\n")
    return [
        Workload("shop.py", "python", [PYTHON, "shop.py", str(1.5 * scale)], True),
        Workload("ast.unparse", "python", [PYTHON, "-c", UNPARSE, str(int(100 * scale))], False),
        Workload("Shop.java", "java", [JAVA, "Shop", str(int(8000 * scale))], True),
        Workload("javac", "java", [JAVA, "com.sun.tools.javac.Main", "-d", "out", "@sources"],
                 False),
        Workload("shop.js", "javascript", ["node", "shop.js", str(1.5 * scale)], True),
        Workload("tsc", "javascript",
                 ["node", real_calls.TSC, *real_calls.TSC_ARGUMENTS, "empty.ts"], False)]


def timed(command: Command) -> Command:
    return ["/usr/bin/time", "-f", "%e", "-o", "wall", *command]


def peer(workload: Workload, folder: Path) -> dict[str, Command]:
    program, *arguments = workload.command
    if workload.language == "python":
        if not (spy := from_conda_forge("py-spy")):
            print("  py-spy is left out: it comes from conda-forge, and micromamba is missing")
            return {}
        # With --native it holds the program stopped nearly all the time at this rate.
        return {"py-spy": [spy, "record", "-r", str(HERTZ), "--subprocesses", "-f", "raw", "-o",
                           "spy", "--", *timed(workload.command)]}
    if workload.language == "java":
        (folder / "fast.jfc").write_text(
            '<configuration version="2.0"><event name="jdk.ExecutionSample">'
            '<setting name="enabled">true</setting><setting name="period">1 ms</setting>'
            "</event></configuration>")
        flag = "-XX:StartFlightRecording=filename=flight.jfr,settings=./fast.jfc"
        return {"Flight Recorder": timed([program, flag, *arguments])}
    return {"node --cpu-prof": timed([program, "--cpu-prof", "--cpu-prof-name=cpu", *arguments])}


def run(command: Command, folder: Path) -> float:
    """py-spy may end with an error once its program is gone, so the time's file is what counts."""
    (folder / "wall").unlink(missing_ok=True)
    subprocess.run(command, cwd=folder, env=environment(folder), capture_output=True)
    return float((folder / "wall").read_text())


def read_samples(folder: Path) -> list[Any]:
    export: Command = [UNSPOOL, "export", "-q", "--format", "jsonl", "-o", "-"]
    lines = subprocess.run(export, cwd=folder, env=environment(folder), check=True,
                           capture_output=True).stdout
    return [json.loads(line) for line in lines.splitlines()]


def impossible_percent(workload: Workload, samples: list[Any]) -> str:
    """Python's calls are too dynamic to be judged by its code."""
    if workload.known_paths:
        share = programs.score(samples, workload.language)["impossible"]
    elif workload.language == "java":
        share = real_calls.impossible_in_java(samples, programs.java_home(JAVA) / "bin/javap")
    elif workload.language == "javascript":
        share = real_calls.impossible_in_javascript(samples, real_calls.TSC)
    else:
        return "-"
    return f"{100 * share:.2f}"


def compare(workload: Workload, runs: int, folder: Path) -> None:
    """Programs with known paths run for a fixed CPU time, so only the others show a slowdown."""
    ours: Command = [UNSPOOL, "record", "-q", "-N", "-F", str(HERTZ), "--"]
    bare: Command = ["perf", "record", "-qNB", "--no-bpf-event", "-F", str(HERTZ), "-o",
                     "bare.data", "--"]
    contenders: dict[str, Command] = {OURS: [*ours, *timed(workload.command)]}
    if not workload.known_paths:
        contenders |= {ALONE: timed(workload.command), BARE: [*bare, *timed(workload.command)],
                       **peer(workload, folder)}
    walls: dict[str, list[float]] = {who: [] for who in contenders}
    orders = islice(cycle(permutations(contenders)), 1 if workload.known_paths else runs)
    for number, order in enumerate(orders):
        for who in order:
            if who in (OURS, ALONE, BARE) or not number:  # a peer can take ten times as long
                walls[who].append(run(contenders[who], folder))
    samples = read_samples(folder)
    score = programs.score(samples, workload.language)
    impossible = impossible_percent(workload, samples)
    slowdowns = [f"{who} {median(a / b for a, b in zip(walls[who], walls[ALONE])):.3f}"
                 for who in contenders if who != ALONE and ALONE in contenders]
    print(f"{workload.name:12}{score['samples']:8}{100 * score['whole']:9.2f}"
          f"{100 * score['named']:9.2f}{impossible:>14}  {', '.join(slowdowns)}", flush=True)
    if not workload.known_paths:
        times = side_by_side({ALONE: [], BARE: bare, OURS: ours}, workload.command, folder)
        alone, (recorded, recorder) = times[ALONE][0], times[OURS]
        print(f"{'':14}side by side: CPU time {recorded / alone:.3f} of that alone ({BARE}: "
              f"{times[BARE][0] / alone:.3f}), and the recorder's {recorder / alone:.3f} more")
    gaps = Counter(sample["runtime_gap"] for sample in samples if "runtime_gap" in sample)
    if gaps:
        print(" " * 14 + ", ".join(f"{gap} {count}" for gap, count in gaps.most_common()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("names", nargs="*", help="of workloads (default: all)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{f'{HERTZ} Hz':12} samples  whole %  named %  impossible %  wall/alone")
        for workload in workloads(Path(scratch), options.scale):
            if not options.names or workload.name in options.names:
                compare(workload, options.runs, Path(scratch))


if __name__ == "__main__":
    main()
