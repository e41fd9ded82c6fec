"""Holds the rules that come from reading code against CFI, at every instruction of libraries.

    python3 -m accuracy.rules [TARGET...]      (from tests/; see --help)
"""
import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from accuracy.builds import Build
from accuracy.targets import TARGETS, Target
from support.program import BUILD, ROOT

VERDICTS = ("agrees", "unproved", "no_rule", "wrong_register", "wrong")


@dataclass(frozen=True)
class Subject:
    """A library that Debian built or, with a compiler and a level, our own unwinder."""
    target: Target
    library: str = ""
    compiler: str = ""
    level: str = ""
    # The least share that agrees and the greatest that is wrong, in percent.
    limits: tuple[float, float] = (97, 0.3)

    @property
    def name(self) -> str:
        return f"{self.target.name} {self.library or f'unspool, {self.compiler} -{self.level}'}"

    def binary(self, folder: Path) -> Path:
        if self.library:
            return self.target.libraries / self.library
        sources = sorted([*ROOT.glob("src/base/*.c"), *ROOT.glob("src/unwind/**/*.c")])
        subprocess.run([*Build(self.target, self.compiler, self.level).command, "-shared", "-fpic",
                        "-w", "-D_GNU_SOURCE", f"-I{ROOT / 'src'}", f"-I{ROOT / 'include'}",
                        *sources, "-o", folder / "own.so"], check=True)
        return folder / "own.so"


# Debian's libc has little or no CFI on ARM and RISC-V, but its libasan has. docs/accuracy.md
# explains the wider limits.
LIBRARIES = [
    Subject(TARGETS["x86_64"], "libc.so.6", limits=(97, 0.5)),
    Subject(TARGETS["i386"], "libc.so.6", limits=(96, 2.5)),
    Subject(TARGETS["aarch64"], "libc.so.6"),
    Subject(TARGETS["thumb"], "libasan.so.8", limits=(94, 0.3)),
    Subject(TARGETS["ppc64le"], "libc.so.6"),
    Subject(TARGETS["ppc64"], "libc.so.6", limits=(97, 0.6)),
    Subject(TARGETS["ppc"], "libc.so.6"),
    Subject(TARGETS["riscv64"], "libasan.so.8", limits=(94, 0.3)),
    Subject(TARGETS["s390x"], "libc.so.6"),
]
OWN_CODE = [Subject(TARGETS[name], compiler="gcc", level=level)
            for name in ("arm", "thumb", "riscv64", "mips64el", "mips") for level in ("O2", "Os")]
# qemu cannot run this, so it is not stepped.
OWN_CODE += [Subject(replace(TARGETS["mips64"], flags=("-march=octeon2",)), "", "gcc", "O2")]


def measure(subject: Subject, every: int = 1) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [BUILD / "agreement", "-e", str(every), subject.binary(Path(folder))]
        result = subprocess.run(command, check=True, stdout=subprocess.PIPE)
    return Counter(json.loads(result.stdout))


def meets(subject: Subject, counts: Counter[str]) -> bool:
    agrees, wrong = (100 * counts[verdict] / counts.total() for verdict in ("agrees", "wrong"))
    return agrees >= subject.limits[0] and wrong <= subject.limits[1]


def row(subject: Subject, counts: Counter[str]) -> str:
    shares = (f"{100 * counts[verdict] / counts.total():{len(verdict) + 2}.2f}"
              for verdict in VERDICTS)
    return f"{subject.name:28}{counts.total():8}{''.join(shares)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--every", type=int, default=1, help="judge only every Nth site")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    subjects = [one for one in LIBRARIES + OWN_CODE if one.target.name in options.targets]
    if not subjects:
        parser.error("no such target")

    failed = False
    print(f"{'':28}   sites  {'  '.join(VERDICTS)}")
    with ThreadPoolExecutor(options.jobs) as pool:
        for subject, counts in zip(subjects, pool.map(lambda one: measure(one, options.every),
                                                      subjects)):
            failed |= not meets(subject, counts)
            print(row(subject, counts) + ("" if meets(subject, counts) else "  FAILED"), flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
