"""Scores unspool's stacks against those that single-stepping shows to be true.

    python3 -m accuracy.stacks [PATTERN...]      (from tests/; see --help)
"""
import argparse
import fnmatch
import json
import os
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from accuracy.builds import Build, all_builds
from accuracy.stepping import Mapping, record
from support.program import BUILD


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    # For each kind of failure, the samples that show it.
    failures: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def share(self, verdict: str) -> float:
        return 100 * self.counts[verdict] / self.counts.total()

    def meets(self, limits: tuple[float, float]) -> bool:
        return self.share("exact") >= limits[0] and self.share("wrong") <= limits[1]

    def row(self, name: str) -> str:
        return (f"{name:44} {self.counts.total():7} {self.share('exact'):7.2f} "
                f"{self.share('short'):6.2f} {self.share('wrong'):6.2f}")

    def explanation(self) -> str:
        kinds = sorted(self.failures.items(), key=lambda item: -len(item[1]))
        return "\n".join(f"    {len(cases):5} {kind}: {', '.join(cases[:3])}"
                         for kind, cases in kinds)


def limits(build: Build) -> tuple[float, float]:
    """The least share of exact stacks and the greatest of wrong ones, in percent."""
    return (97, 0.3) if build.target.mostly_read or "bare" in build.variant else (99.5, 0.1)


def judge(truth: tuple[int, ...], sample: dict[str, Any]) -> tuple[str, int]:
    """The verdict, and how many frames were right. The truth ends in main; the stack must go on
    from there to the root."""
    for index, (address, frame) in enumerate(zip(truth, sample["frames"])):
        if address != int(frame["ip"], 16):
            return "wrong", index
    whole = len(sample["frames"]) > len(truth) and sample["end"] == "root"
    return "exact" if whole else "short", len(sample["frames"])


def file_offset(mappings: list[Mapping], address: int) -> int:
    return next((address - m.start + m.offset for m in mappings if m.start <= address < m.end),
                address)


def measure(build: Build, work: Path, every: int = 1, keep: bool = False) -> Score:
    folder = work / "recordings" / build.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    program = build.make(work / "programs")
    samples, mappings = record(build, program, BUILD / "libstepper.so", folder, every)
    lines = subprocess.run([BUILD / "unspool", "export", "--format", "jsonl", "-o", "-", "-q",
                            "--jobs", "1", "--symfs", "symfs"], cwd=folder, env={}, check=True,
                           stdout=subprocess.PIPE).stdout.splitlines()
    score = Score()
    for number, (truth, line) in enumerate(zip(samples, lines, strict=True), 1):
        sample = json.loads(line)
        verdict, right = judge(truth.truth, sample)
        score.counts[verdict] += 1
        if verdict != "exact":
            last = sample["frames"][max(right, 1) - 1]
            cause = sample["end"] if verdict == "short" else sample["frames"][right]["via"]
            kind = (f"{verdict} ({cause}) {'at' if right == 1 else 'above'} "
                    f"{last['dso']} {last['symbol'] or ''}")
            offset = file_offset(mappings, int(last["ip"], 16))
            score.failures[kind].append(f"#{number} +{offset:x}")
    if not keep:
        shutil.rmtree(folder)
    return score


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help="of builds, as 'arm-*-O2-*'")
    parser.add_argument("--every", type=int, default=1, help="score only every Nth sample")
    parser.add_argument("--keep", action="store_true", help="keep the recordings")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("-v", "--verbose", action="store_true",
                        help="show each build, and its failures by sample number and file offset")
    options = parser.parse_args()
    builds = [build for build in all_builds()
              if any(fnmatch.fnmatch(build.name, pattern) for pattern in options.patterns)]
    if not builds:
        parser.error("no build matches")

    groups: dict[str, Score] = defaultdict(Score)
    failed = 0
    print(f"{'':44} samples   exact  short  wrong")
    with ProcessPoolExecutor(options.jobs) as pool:
        run = partial(measure, work=BUILD / "accuracy", every=options.every, keep=options.keep)
        for build, score in zip(builds, pool.map(run, builds)):
            passed = score.meets(limits(build))
            failed += not passed
            groups[f"{build.target.name} {build.variant.split('-')[0]}"].counts += score.counts
            if options.verbose or not passed:
                print(score.row(build.name) + ("" if passed else "  FAILED"))
                print(score.explanation(), end="\n" * bool(score.failures), flush=True)
    for name, score in groups.items():
        print(score.row(name))
    print(f"{len(builds) - failed} of {len(builds)} builds are within their limits")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
