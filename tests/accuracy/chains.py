"""Scores the repair of frame-pointer chains: walks each single-stepped stack as its kernel would.

    python3 -m accuracy.chains [TARGET...]      (from tests/)
"""
import argparse
import json
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional, Sequence

from accuracy.builds import Build
from accuracy.stepping import PID, Mapping, Sample, record
from accuracy.targets import TARGETS, Target
from support import perfdata
from support.program import BUILD

DEPTH = 127
SIGNATURE = 0xffff << 48


@dataclass(frozen=True)
class Kernel:
    """Offsets are from the register `fp`, or from each caller's SP where there is a back chain."""
    fp: Optional[int]
    next_offset: int
    return_offset: int
    # What `unspool record -g` asks for, and what `perf record -g` does.
    bits: tuple[int, ...]
    stack: int
    perf_bits: tuple[int, ...] = ()
    lr: str = "absent"
    flags: tuple[str, ...] = ("-fno-omit-frame-pointer",)
    # With unspool's own recording: the least share of exact stacks, the greatest of false ones.
    limits: tuple[float, float] = (0.95, 0.002)


POWER = (0, 1, 32, 36)
KERNELS = {
    "x86_64": Kernel(6, 0, 8, (6, 7, 8), 256),
    "i386": Kernel(6, 0, 4, (6, 7, 8), 256),
    "aarch64": Kernel(29, 0, 8, (29, 30, 31, 32), 256, (30,)),
    "arm": Kernel(11, -12, -4, (7, 11, 13, 14, 15), 256,
                  flags=("-fno-omit-frame-pointer", "-mapcs-frame")),
    "ppc64le": Kernel(None, 0, 16, POWER, 24, lr="added", flags=()),
    "ppc64": Kernel(None, 0, 16, POWER, 24, lr="added", flags=()),
    "ppc": Kernel(None, 0, 4, POWER, 24, lr="added", flags=()),
    "riscv64": Kernel(8, -16, -8, (0, 1, 2, 8), 512, lr="replaces"),
    "loongarch64": Kernel(22, -16, -8, (0, 1, 3, 22), 512),
    # A prologue moves SP before it stores the back chain, and the kernel then follows junk.
    "s390x": Kernel(None, 0, 112, (14, 15, 33), 160, flags=("-mbackchain",), limits=(0.85, 0.015)),
}


def registers(target: Target, sample: Sample) -> dict[int, int]:
    return {bit: value % 2**(8 * target.word) for bit, value in zip(target.bits, sample.logged)}


def saved_returns(target: Target, sample: Sample) -> Iterator[int]:
    kernel, regs = KERNELS[target.name], registers(target, sample)

    def word(address: int) -> Optional[int]:
        at = address - regs[target.sp]
        if not 0 <= at <= len(sample.dump) - target.word:
            return None
        return int.from_bytes(sample.dump[at:at + target.word],
                              "big" if target.uname in perfdata.BIG_ENDIAN_ARCHS else "little")

    frame = word(regs[target.sp]) if kernel.fp is None else regs[kernel.fp]
    while frame and (address := word(frame + kernel.return_offset)) is not None:
        yield address & ~SIGNATURE if target.name == "aarch64" else address
        above = word(frame + kernel.next_offset)
        frame = above if above and above > frame else None


def kernel_chain(target: Target, sample: Sample) -> list[int]:
    style, saved = KERNELS[target.name].lr, list(saved_returns(target, sample))
    if style != "absent" and target.link is not None:
        saved[:style == "replaces"] = [registers(target, sample)[target.link]]
    return [sample.truth[0], *saved][:DEPTH]


def repaired(target: Target, mappings: list[Mapping], samples: list[Sample], folder: Path,
             bits: tuple[int, ...], stack: int) -> list[list[int]]:
    recording = perfdata.Recording(target.uname)
    recording.event(user_regs=sum(1 << bit for bit in bits), stack=stack)
    for m in mappings:
        recording.mmap(PID, m.start, m.end - m.start, m.name, m.offset)
    for sample in samples:
        recording.sample(PID, sample.truth[0], [perfdata.USER, *kernel_chain(target, sample)],
                         registers(target, sample), sample.dump)
    recording.write(folder / "perf.data")
    lines = subprocess.run([BUILD / "unspool", "export", "--format", "jsonl", "-o", "-", "-q",
                            "--jobs", "1", "--symfs", "symfs"], cwd=folder, env={}, check=True,
                           stdout=subprocess.PIPE).stdout.splitlines()
    return [[int(frame["ip"], 16) for frame in json.loads(line)["frames"]] for line in lines]


def judge(truth: Sequence[int], frames: list[int], outside: set[int]) -> str:
    """The truth ends in main, so frames from there up do not count."""
    end = next((i + (ip == truth[-1]) for i, ip in enumerate(frames)
                if ip == truth[-1] or ip in outside), len(frames))
    if frames[:end] == list(truth):
        return "exact"
    remaining = iter(truth)
    return "gaps" if all(ip in remaining for ip in frames[:end]) else "false"


def measure(build: Build, every: int) -> dict[str, Counter[str]]:
    target, kernel = build.target, KERNELS[build.target.name]
    folder = BUILD / "accuracy" / "chains" / build.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    samples, mappings = record(build, build.make(BUILD / "accuracy" / "programs"),
                               BUILD / "libstepper.so", folder, every)
    # On most CPUs libc keeps no frame pointers, so only stacks that lie wholly in the program say
    # anything of the repair.
    own = next(m for m in mappings if m.name == "/program")
    samples = [s for s in samples if all(own.start <= ip < own.end for ip in s.truth)]
    answers = {
        "kernel": [kernel_chain(target, sample) for sample in samples],
        "perf -g": repaired(target, mappings, samples, folder, kernel.perf_bits, 0),
        "unspool -g": repaired(target, mappings, samples, folder, kernel.bits, kernel.stack)}
    outside = {ip & ~(target.name == "arm") for frames in answers["kernel"] for ip in frames[1:]
               if any(m.start <= ip < m.end for m in mappings if m != own)}
    outside -= {ip for sample in samples for ip in sample.truth}
    shutil.rmtree(folder)
    return {name: Counter(judge(sample.truth, frames, outside)
                          for sample, frames in zip(samples, chains, strict=True))
            for name, chains in answers.items()}


def builds(name: str) -> list[Build]:
    # Clang has no APCS frames, and its dynamic program for ppc crashes.
    target = TARGETS[name]
    compilers = ["gcc"] * (not target.no_libc) + ["clang"] * (name not in ("arm", "ppc"))
    return [Build(target, compiler, "O2", target.no_libc, "fp", ("-g1", *KERNELS[name].flags))
            for compiler in compilers]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", default=list(KERNELS))
    parser.add_argument("--every", type=int, default=1, help="score only every Nth sample")
    options = parser.parse_args()
    failed = False
    print(f"{'exact / false %':16} samples {'kernel':>13} {'perf -g':>13} {'unspool -g':>13}")
    for build in (build for name in options.targets for build in builds(name)):
        scores = measure(build, options.every)
        total, ours = scores["kernel"].total(), scores["unspool -g"]
        least, most = KERNELS[build.target.name].limits
        failed |= ours["exact"] < least * total or ours["false"] > most * total
        print(f"{build.target.name + ' ' + build.compiler:16} {total:7}",
              *(f"{100 * score['exact'] / total:7.1f} /{100 * score['false'] / total:4.1f}"
                for score in scores.values()), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
