"""Scores the repair of frame-pointer chains: walks each single-stepped stack as its kernel would.

    python3 -m accuracy.chains [TARGET...]      (from tests/)
"""
import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Iterator, Optional, Sequence

from accuracy.builds import Build
from accuracy.stepping import PID, Mapping, Sample, record
from accuracy.targets import TARGETS, Target
from support import perfdata
from support.program import BUILD

DEPTH = 127
SIGNATURE = 0xffff << 48
MISSING = "[missing caller]"

Frame = dict[str, Any]  # as in jsonl
Scores = dict[str, Counter[str]]  # by who made the stack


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
    "s390x": Kernel(None, 0, 112, (14, 15, 33), 160, flags=("-mbackchain",), limits=(0.9, 0.002)),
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


def read_back(target: Target, mappings: list[Mapping], folder: Path, event: dict[str, int],
              samples: Iterable[tuple[Any, ...]]) -> list[list[Frame]]:
    recording = perfdata.Recording(target.uname)
    recording.event(**event)
    for m in mappings:
        recording.mmap(PID, m.start, m.end - m.start, m.name, m.offset)
    for sample in samples:
        recording.sample(PID, *sample)
    recording.write(folder / "perf.data")
    lines = subprocess.run([BUILD / "unspool", "export", "--format", "jsonl", "-o", "-", "-q",
                            "--jobs", "1", "--symfs", "symfs"], cwd=folder, env={}, check=True,
                           stdout=subprocess.PIPE).stdout.splitlines()
    return [json.loads(line)["frames"] for line in lines]


def in_program(truth: Sequence[int], frames: list[int], outside: set[int]) -> int:
    """How many frames count: the truth is cut at main."""
    return next((i + (ip == truth[-1]) for i, ip in enumerate(frames)
                 if ip == truth[-1] or ip in outside), len(frames))


def judge(truth: Sequence[int], frames: list[int]) -> str:
    if frames == list(truth):
        return "exact"
    remaining = iter(truth)
    return "gaps" if all(ip in remaining for ip in frames) else "false"


def function(symbol: Optional[str]) -> str:
    """Views show a function's cold part and its clones under its own name."""
    return (symbol or "?").lstrip(".").split(".")[0]


def as_shown(frames: list[Frame]) -> Iterator[str]:
    for frame in frames:
        yield function(frame["symbol"])
        if frame.get("caller_missing"):
            yield MISSING
        if "inferred_caller" in frame:
            yield function(frame["inferred_caller"])


def judge_functions(truth: list[str], shown: list[str]) -> str:
    """A stack is honest if every call that it shows was made, and every gap is marked."""
    if "main" in shown:
        shown = shown[:shown.index("main") + 1]
    if shown == truth:
        return "exact"
    pattern = "".join("(.*;)?" if name == MISSING else re.escape(name) + ";" for name in shown)
    return "honest" if re.match(pattern, ";".join(truth) + ";") else "false"


def own_samples(samples: list[Sample], own: Mapping) -> list[Sample]:
    """On most CPUs libc keeps no frame pointers, so only stacks that lie wholly in the program, up
    to main, say anything of the repair."""
    beyond_main = len(os.path.commonprefix([sample.truth[::-1] for sample in samples]))
    cut = (s._replace(truth=s.truth[:len(s.truth) - beyond_main]) for s in samples)
    return [s for s in cut if all(own.start <= ip < own.end for ip in s.truth)]


def measure(build: Build, every: int) -> tuple[Scores, Scores]:
    """By address, and by function as views show the stacks."""
    target, kernel = build.target, KERNELS[build.target.name]
    folder = BUILD / "accuracy" / "chains" / build.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    samples, mappings = record(build, build.make(BUILD / "accuracy" / "programs"),
                               BUILD / "libstepper.so", folder, every)
    own = next(m for m in mappings if m.name == "/program")
    samples = own_samples(samples, own)
    chains = [kernel_chain(target, sample) for sample in samples]
    outside = {ip & ~(target.name == "arm") for chain in chains for ip in chain[1:]
               if any(m.start <= ip < m.end for m in mappings if m != own)}
    outside -= {ip for sample in samples for ip in sample.truth}

    sites = sorted({ip - (i > 0) for chain in (*chains, *(s.truth for s in samples))
                    for i, ip in enumerate(chain) if own.start < ip < own.end} | {own.start})
    named = read_back(target, mappings, folder, {}, ((ip, [perfdata.USER, ip]) for ip in sites))
    symbols = {ip: frames[0]["symbol"] for ip, frames in zip(sites, named, strict=True)}

    def unrepaired(chain: Sequence[int]) -> list[Frame]:
        return [{"ip": hex(ip), "symbol": symbols.get(ip - (i > 0))} for i, ip in enumerate(chain)]

    def repaired(bits: tuple[int, ...], stack: int) -> list[list[Frame]]:
        return read_back(
            target, mappings, folder, {"user_regs": sum(1 << bit for bit in bits), "stack": stack},
            ((chain[0], [perfdata.USER, *chain], registers(target, sample), sample.dump)
             for sample, chain in zip(samples, chains)))

    answers = {"kernel": [unrepaired(chain) for chain in chains],
               "perf -g": repaired(kernel.perf_bits, 0),
               "unspool -g": repaired(kernel.bits, kernel.stack)}
    shutil.rmtree(folder)
    by_address: Scores = defaultdict(Counter)
    by_function: Scores = defaultdict(Counter)
    for name, stacks in answers.items():
        for sample, frames in zip(samples, stacks, strict=True):
            addresses = [int(frame["ip"], 16) for frame in frames]
            count = in_program(sample.truth, addresses, outside)
            by_address[name][judge(sample.truth, addresses[:count])] += 1
            by_function[name][judge_functions(list(as_shown(unrepaired(sample.truth))),
                                              list(as_shown(frames[:count])))] += 1
    return by_address, by_function


def meets_limits(build: Build, by_address: Scores, by_function: Scores) -> bool:
    """What views show must never be worse than the kernel's chain as it came."""
    least, most = KERNELS[build.target.name].limits
    ours, raw = by_address["unspool -g"], by_function["kernel"]
    return (ours["exact"] >= least * ours.total() and ours["false"] <= most * ours.total() and
            all(score["exact"] >= raw["exact"] and score["false"] <= raw["false"]
                for score in by_function.values()))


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
    print(f"{'exact / false %':28} samples {'kernel':>13} {'perf -g':>13} {'unspool -g':>13}")
    for build in (build for name in options.targets for build in builds(name)):
        tables = measure(build, options.every)
        passed = meets_limits(build, *tables)
        failed |= not passed
        for unit, scores in zip(("address", "function"), tables):
            total = scores["kernel"].total()
            print(f"{f'{build.target.name} {build.compiler}, by {unit}':28} {total:7}",
                  *(f"{100 * score['exact'] / total:7.1f} /{100 * score['false'] / total:4.1f}"
                    for score in scores.values()), "" if passed else "FAILED", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
