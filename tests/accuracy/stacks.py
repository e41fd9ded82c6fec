"""Scores unspool's stacks against those that single-stepping shows to be true.

    python3 -m accuracy.stacks [PATTERN...]      (from tests/; see --help)
"""
import argparse
import fnmatch
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import unittest
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from accuracy.builds import Build, all_builds
from accuracy.stepping import Mapping, Sample, record
from accuracy.targets import Target
from support import perfdata
from support.program import BUILD

# Of the samples that hold their answer, in percent.
LEAST_EXACT, MOST_WRONG = 99.9, 0.01


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    # For each kind of failure, the samples that show it.
    failures: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def share(self, verdict: str) -> float:
        return 100 * self.counts[verdict] / (self.counts.total() - self.counts["unanswerable"])

    def meets_limits(self) -> bool:
        return self.share("exact") >= LEAST_EXACT and self.share("wrong") <= MOST_WRONG

    def row(self, name: str) -> str:
        return (f"{name:48} {self.counts.total():7} {self.share('exact'):7.2f} "
                f"{self.share('short'):6.2f} {self.share('wrong'):6.2f} "
                f"{self.counts['unanswerable']:6}")

    def explanation(self) -> str:
        kinds = sorted(self.failures.items(), key=lambda item: -len(item[1]))
        return "\n".join(f"    {len(cases):5} {kind}: {', '.join(cases[:3])}"
                         for kind, cases in kinds)


def holds(target: Target, sample: Sample, address: int) -> bool:
    """Whether a return address is anywhere in the registers or on the stack, signed or not."""
    order = "big" if target.uname in perfdata.BIG_ENDIAN_ARCHS else "little"
    words = (int.from_bytes(sample.dump[at:at + target.word], order)
             for at in range(0, len(sample.dump), target.word))
    mask = 2**min(48, 8 * target.word) - 2
    return any(word & mask == address & mask for word in (*sample.logged, *words))


def judge(build: Build, stepped: Sample, sample: dict[str, Any]) -> tuple[str, int]:
    """The verdict, and how many frames were right."""
    truth, frames = stepped.truth, [int(frame["ip"], 16) for frame in sample["frames"]]
    right = next((i for i, pair in enumerate(zip(truth, frames)) if pair[0] != pair[1]), None)
    depth = len(truth) + build.program.unseen_frames
    if right is not None or len(frames) > depth:
        return "wrong", depth if right is None else right
    if len(frames) == depth and sample["end"] == "root":
        return "exact", depth
    is_lost = len(frames) < len(truth) and not holds(build.target, stepped, truth[len(frames)])
    return "unanswerable" if is_lost and sample["end"] != "root" else "short", len(frames)


def file_offset(mappings: list[Mapping], address: int) -> int:
    return next((address - m.start + m.offset for m in mappings if m.start <= address < m.end),
                address)


def measure(build: Build, work: Path, every: int = 1, keep: bool = False) -> Score:
    program = build.make(work / "programs")
    folder = work / "recordings" / f"{build.name}-{program.parent.name}"
    if not keep:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    samples, mappings = record(build, program, BUILD / "libstepper.so", folder, every)
    lines = subprocess.run([BUILD / "unspool", "export", "--format", "jsonl", "-o", "-", "-q",
                            "--jobs", "1", "--symfs", "symfs", "-i", f"every-{every}.data"],
                           cwd=folder, env={}, check=True,
                           stdout=subprocess.PIPE).stdout.splitlines()
    score = Score()
    for number, (truth, line) in enumerate(zip(samples, lines, strict=True), 1):
        sample = json.loads(line)
        verdict, right = judge(build, truth, sample)
        score.counts[verdict] += 1
        if verdict != "exact":
            last = sample["frames"][max(right, 1) - 1]
            cause = sample["end"] if verdict != "wrong" else sample["frames"][right]["via"]
            kind = (f"{verdict} ({cause}) {'at' if right == 1 else 'above'} "
                    f"{last['dso']} {last['symbol'] or ''}")
            offset = file_offset(mappings, int(last["ip"], 16))
            pc = f" from +{file_offset(mappings, truth.truth[0]):x}" * (right > 1)
            score.failures[kind].append(f"#{number} +{offset:x}{pc}")
    if not keep:
        shutil.rmtree(folder)
    return score


def assert_true_stacks(test: unittest.TestCase, names: list[str], every: int = 1) -> None:
    builds = {build.name: build for build in all_builds()}
    for name in names:
        with test.subTest(name), tempfile.TemporaryDirectory() as work:
            score = measure(builds[name], Path(work), every)
            test.assertGreater(score.counts.total(), 500)
            test.assertTrue(score.meets_limits(), f"{score.row(name)}\n{score.explanation()}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help="of builds, as 'arm-*-O2-*'")
    parser.add_argument("--every", type=int, default=1, help="score only every Nth sample")
    parser.add_argument("--keep", action="store_true", help="keep recordings, and use kept ones")
    parser.add_argument("--sample", type=int, help="take only so many of the builds, at random")
    parser.add_argument("--seed", type=int, default=1, help="of --sample")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("-v", "--verbose", action="store_true",
                        help="show each build, and its failures by sample number and file offset")
    options = parser.parse_args()
    builds = [build for build in all_builds()
              if any(fnmatch.fnmatch(build.name, pattern) for pattern in options.patterns)]
    if not builds:
        parser.error("no build matches")
    if options.sample:
        print(f"--sample {options.sample} --seed {options.seed}, of {len(builds)} builds")
        builds = random.Random(options.seed).sample(builds, min(options.sample, len(builds)))

    groups: dict[str, Score] = defaultdict(Score)
    failed = 0
    print(f"{'':48} samples   exact  short  wrong  apart")
    with ProcessPoolExecutor(options.jobs) as pool:
        run = partial(measure, work=BUILD / "accuracy", every=options.every, keep=options.keep)
        for build, outcome in [(build, pool.submit(run, build)) for build in builds]:
            if outcome.exception():
                print(f"{build.name} FAILED: {outcome.exception()}", flush=True)
                failed += 1
                continue
            score = outcome.result()
            passed = score.meets_limits()
            failed += not passed
            kind = "bare" if build.variant.startswith("bare") else "with tables"
            groups[f"{build.target.name}, {kind}"].counts += score.counts
            if options.verbose or not passed:
                print(score.row(build.name) + ("" if passed else "  FAILED"))
                print(score.explanation(), end="\n" * bool(score.failures), flush=True)
    for name, score in sorted(groups.items()):
        print(score.row(name))
    print(f"{len(builds) - failed} of {len(builds)} builds are within their limits")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
