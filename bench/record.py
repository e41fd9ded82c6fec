#!/usr/bin/env python3
"""Measures `unspool record` beside today's `perf record` with the largest stack dump. As root."""
import argparse
import json
import math
import re
import subprocess
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from measure import ROOT, UNSPOOL, Command, environment, side_by_side
from peers import current_perf, version

SOURCES = ROOT / "bench" / "workloads"
PROGRAMS = ROOT / "tests" / "record"
OURS: Command = [UNSPOOL, "record", "-q", "-N"]
USUAL_PATH: Command = ["/usr/bin/env", f"PATH={environment(ROOT)['PATH']}"]  # perf changes it
# Times the workload alone, without the recorder's start and end.
TIMED: Command = [*USUAL_PATH, "bash", "-c", 'TIMEFORMAT=%R; { time "$@"; } 2>wall', "timed"]
# Each keeps a tenth of a CPU busy, for ever.
ENDLESS: dict[str, Command] = {
    "one process": ["python3", "-c", "import json, time\nwhile True:\n"
                    " json.loads(json.dumps(list(range(50000)))); time.sleep(0.09)"],
    "short processes": ["sh", "-c", f"while sh '{SOURCES}/processes.sh' 1; do sleep 0.3; done"],
}


@dataclass
class Result:
    times: list[float] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  # of all rounds

    def count(self, folder: Path) -> None:
        check = ask("check", folder)
        self.counts += Counter(check["ends"], samples=check["samples"], lost=check["lost"])
        (folder / "perf.data").unlink()

    def over(self, other: "Result") -> list[float]:
        return sorted(this / that for this, that in zip(self.times, other.times))

    def whole(self) -> str:
        counts = self.counts
        with_stack = counts["samples"] - counts["kernel-thread"] - counts["no-stack"]
        return f"{100 * counts['root'] / with_stack:.2f}%" if with_stack else "-"

    def lost(self) -> str:
        return f"{100 * self.counts['lost'] / (self.counts['samples'] + self.counts['lost']):.2f}%"


def output(command: Command, folder: Path) -> str:
    return subprocess.run(command, cwd=folder, env=environment(folder), check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def ask(command: str, folder: Path) -> Any:
    return json.loads(output([UNSPOOL, command, "-q", "--json"], folder))


def compete(recorders: dict[str, Command], workload: Command, rounds: int,
            folder: Path) -> dict[str, Result]:
    """The machine's speed drifts, so times are compared within a round, and who goes first changes
    from round to round. unspool unwinds perf's dumps too."""
    results = {who: Result() for who in recorders}
    names = list(recorders)
    for number in range(rounds):
        for who in names[number % len(names):] + names[:number % len(names)]:
            output([*recorders[who], *(TIMED if "alone" in recorders else ()), *workload], folder)
            if "alone" in recorders:
                results[who].times.append(float((folder / "wall").read_text()))
            if recorders[who]:
                results[who].count(folder)
    return results


def compete_side_by_side(recorders: dict[str, Command], workload: Command, rounds: int,
                         folder: Path) -> dict[str, Result]:
    """The times are those of the CPU. See side_by_side()."""
    if Path("/proc/stat").read_text().split()[6] != "0":
        print("  This kernel charges interrupts to no task, so the next times are of the wall")
        return compete(recorders, workload, rounds, folder)
    results = {who: Result() for who in recorders}
    for _ in range(rounds):
        for number, (who, (cpu, _)) in enumerate(side_by_side(recorders, workload, folder).items()):
            results[who].times.append(cpu)
            if recorders[who]:
                results[who].count(folder / str(number))
    return results


def with_interval(ordered: list[float]) -> str:
    """The median, and the ranks between which the true one lies nineteen times in twenty."""
    rank = max(0, int(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered)) - 0.5))
    return f"{median(ordered):.3f} ({ordered[rank]:.2f}-{ordered[-1 - rank]:.2f})"


def row(title: str, target: str, *cells: str) -> None:
    print(f"{title:44}{target:>8}" + "".join(f"{cell:>20}" for cell in cells), flush=True)


class Bench:
    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder, self.rounds = folder, rounds
        self.perf: Command = [*current_perf(), "record", "-qNB", "--no-bpf-event",
                              "-o", "perf.data"]
        for source in (PROGRAMS / "depths.c", PROGRAMS / "waiting.c", SOURCES / "exchange.c"):
            output(["cc", "-O2", "-g", "-fno-optimize-sibling-calls", "-pthread", "-D_GNU_SOURCE",
                    "-fno-stack-clash-protection", source, "-o", source.stem], folder)

    def recorders(self, frequency: int) -> dict[str, Command]:
        rate = ["-F", str(frequency), "--"]
        return {"unspool": [*OURS, *rate], "--no-bpf": [*OURS, "--no-bpf", *rate],
                "perf": [*self.perf, "--call-graph", "dwarf,65528", *rate]}

    def compiler(self) -> None:
        recorders = self.recorders(999)
        workload: Command = ["g++", "-std=c++17", "-fsyntax-only", SOURCES / "templates.cc"]
        bare: Command = [*self.perf, "-F", "999", "--"]
        results = compete_side_by_side({"alone": [], "bare": bare, **recorders}, workload,
                                       self.rounds, self.folder)
        floor = median(results["bare"].over(results["alone"]))
        row(f"Slowdown of g++ at 999 Hz (no stacks: {floor:.3f})", "1.02",
            *(with_interval(results[who].over(results["alone"])) for who in recorders))
        workload = [*USUAL_PATH, "g++", "-std=c++17", "-O2", "-c", SOURCES / "templates.cc"]
        results = compete(recorders, workload, 1, self.folder)
        row("Whole stacks: g++ -O2", "99.9%", *(result.whole() for result in results.values()))

    def depths(self) -> None:
        for title, mode in (("800 KB deep", "wide"), ("with holes", "holes")):
            results = compete(self.recorders(999), ["./depths", mode, "1500"], 1, self.folder)
            row(f"Whole stacks: {title}", "99.9%", *(result.whole() for result in results.values()))

    def high_rate(self) -> None:
        recorders = self.recorders(10000)
        output(["g++", "-std=c++17", "-O2", "-pthread", SOURCES / "threads.cc", "-o", "threads"],
               self.folder)
        bare: Command = [*self.perf, "-F", "10000", "--"]
        results = compete_side_by_side({"alone": [], "bare": bare, **recorders},
                                       ["./threads", "40", "1"], self.rounds, self.folder)
        added = {who: median(result.over(results["alone"])) - 1 for who, result in results.items()}
        row(f"Time added at 10 kHz (no stacks: {added['bare']:.1%})", "",
            *(f"{added[who]:.1%}" for who in recorders))
        row("  against sampling with no stacks", "1.5",
            *(f"{added[who] / added['bare']:.2f}" if added["bare"] > 0 else "-"
              for who in recorders))
        row("  lost", "0.1%", *(results[who].lost() for who in recorders))

    def waits(self) -> None:
        """perf has no wall time; it takes a dump at each switch, as --no-bpf does."""
        recorders: dict[str, Command] = {
            "unspool": [*OURS, "--wall", "--"], "--no-bpf": [*OURS, "--wall", "--no-bpf", "--"],
            "perf": [*self.perf, "-e", "cpu-clock/freq=999/,context-switches/period=1/",
                     "--switch-events", "--call-graph", "dwarf", "--"]}
        # Side by side, the exchanges would take turns and so change what a switch costs.
        pairs = [(who, compete({"alone": [], who: recorder}, ["./exchange", "20000"],
                               self.rounds * 4 + 1 if who == "unspool" else 3, self.folder))
                 for who, recorder in recorders.items()]
        row("Slowdown of the pipe exchange with --wall", "1.5",
            *(with_interval(results[who].over(results["alone"])) for who, results in pairs))
        row("  lost", "", *(results[who].lost() for who, results in pairs))
        for mode in (("blocked", "1000"), ("crowded", "400"), ("exchange", "20000")):
            row(f"--wall total / threads' lives: {mode[0]}", "1 +- 2%",
                *(self.coverage(recorders[who], mode) for who in ("unspool", "--no-bpf")), "-")

    def coverage(self, recorder: Command, mode: tuple[str, str]) -> str:
        """Against the lives that the threads measure for themselves."""
        printed = output([*recorder, "./waiting", *mode], self.folder)
        lives = {name: int(life) for name, life in re.findall(r"(\w+) (\d+)\n", printed)}
        lines = output([UNSPOOL, "export", "-q", "--format", "jsonl", "-o", "-"], self.folder)
        samples = [json.loads(line) for line in lines.splitlines()]
        tids = {sample["tid"] for sample in samples if sample["comm"] in lives}
        total = sum(sample["period"] for sample in samples if sample["tid"] in tids)
        return f"{total / sum(lives.values()):.4f}"


def private_megabytes(pid: int) -> float:
    """Leaves out the rings and the mapped binaries."""
    match = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    if not match:
        raise SystemExit("the recorder ended early")
    return int(match[1]) / 1024


def watch_memory(seconds: float, folder: Path) -> None:
    print(f"\nprivate MB of unspool record after each tenth of {seconds:g} s", flush=True)
    recorders = {name: subprocess.Popen([*OURS, "-o", "/dev/null", "--", *workload],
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
    parts = ("compiler", "depths", "high_rate", "waits")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--memory", type=float, metavar="SECONDS",
                        help="instead, watch the recorder's memory for so long")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.memory:
            watch_memory(options.memory, Path(scratch))
            return
        bench = Bench(Path(scratch), options.rounds)
        probe = subprocess.run([UNSPOOL, "record", "-N", "true"], cwd=scratch, check=True,
                               capture_output=True, text=True)
        print("The BPF collector is", "in use" if "(with BPF)" in probe.stderr else "NOT in use")
        row("", "target", "unspool", "unspool --no-bpf", version(current_perf()))
        for part in [options.only] if options.only else parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
