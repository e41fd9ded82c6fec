"""The ways in which the stepped program is built."""
import hashlib
import itertools
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator

from accuracy.targets import TARGETS, Target

PROGRAM = Path(__file__).resolve().parent / "program"
COMPILERS = ("gcc", "clang")
LEVELS = ("O0", "O2", "Os", "O3")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
CFI_SECTIONS = (".eh_frame", ".eh_frame_hdr", ".debug_frame")
HARDENING = ("-fstack-protector-all", "-fstack-clash-protection", "-fno-omit-frame-pointer")
# arm64's headers suit any 64-bit CPU with the generic system calls. qemu maps only whole pages of
# a file, and copies the rest.
NO_LIBC = ("-nostdlib", "-isystem", "/usr/aarch64-linux-gnu/include",
           "-Wl,-z,separate-loadable-segments")


@dataclass(frozen=True)
class Build:
    target: Target
    compiler: str
    level: str
    static: bool = False
    variant: str = "tables"
    flags: tuple[str, ...] = ("-g1",)
    # Sections that are removed, along with the symbols, before unspool sees the program.
    hidden: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "-".join([self.target.name, self.compiler, self.level,
                         "static" if self.static else "dynamic", self.variant])

    @property
    def command(self) -> list[str]:
        driver = self.target.clang if self.compiler == "clang" else [self.target.gcc]
        needed = self.target.clang_flags if self.compiler == "clang" else ()
        return [*driver, f"-{self.level}", *self.target.flags, *self.flags, *needed]

    @property
    def sources(self) -> list[Path]:
        sources = sorted(PROGRAM.glob("*.c"))
        if self.target.no_libc:
            sources[sources.index(PROGRAM / "library.c")] = PROGRAM.parent / "no_libc/loongarch.c"
        return sources

    def make(self, cache: Path) -> Path:
        """Compiles and links, unless `cache` already has the result."""
        linking = ["-static", "-fno-pie"] if self.static else ["-fpie", "-pie", "-Wl,-z,lazy"]
        command = [*self.command, "-D_GNU_SOURCE", "-w", *linking, *NO_LIBC * self.target.no_libc]
        digest = hashlib.sha256(" ".join(command).encode())
        for source in [*self.sources, *sorted(PROGRAM.glob("*.h"))]:
            digest.update(source.read_bytes())
        program = cache / digest.hexdigest()[:16] / "program"
        if not program.exists():
            program.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run([*command, *self.sources, "-o", program], check=True)
        return program


def variants(target: Target) -> Iterator[Build]:
    def bare(compiler: str, level: str, name: str, *flags: str, static: bool = False) -> Build:
        return Build(target, compiler, level, static, name, (*NO_TABLES, *flags),
                     (*CFI_SECTIONS, ".ARM.exidx"))

    for compiler, level in itertools.product(COMPILERS, ("O0", "O2", "Os")):
        yield bare(compiler, level, "bare")
    yield bare("gcc", "O2", "bare", static=True)
    yield bare("gcc", "O2", "bare-hardened", *HARDENING)
    if target.name in ("x86_64", "i386"):
        yield bare("gcc", "O3", "bare-cet", "-fcf-protection", "-Wl,-z,ibtplt", "-mavx2")
    if target.name in ("x86_64", "aarch64"):
        for level in ("O0", "O2"):
            yield Build(target, "gcc", level, False, "sframe", ("-Wa,--gsframe",), CFI_SECTIONS)
    if target.name in ("arm", "thumb"):
        for compiler, level in itertools.product(COMPILERS, ("O2", "Os")):
            yield Build(target, compiler, level, False, "exidx", ("-funwind-tables",), CFI_SECTIONS)
    if target.name == "aarch64":
        for compiler in COMPILERS:
            yield Build(target, compiler, "O2", False, "pac", ("-mbranch-protection=standard",))
            yield Build(target, compiler, "Os", False, "pac",
                        ("-mbranch-protection=pac-ret+leaf+b-key", "-march=armv8.3-a"))
            yield bare(compiler, "O3", "bare-pac", "-mbranch-protection=standard",
                       "-march=armv8.3-a+sve")
    if target.name == "ppc64le":
        yield bare("gcc", "O3", "bare-power10", "-mcpu=power10")
    if target.name == "riscv64":
        yield Build(target, "gcc", "Os", False, "millicode", ("-g1", "-msave-restore"))
        yield bare("gcc", "Os", "bare-millicode", "-msave-restore")
    if target.name == "s390x":
        yield bare("gcc", "O3", "bare-z13", "-march=z13", "-mbackchain")
    if target.name.startswith("mips"):
        yield from mips_dialects(target)


def mips_dialects(target: Target) -> Iterator[Build]:
    """MIPS16, in which routers are built, and release 6."""
    dialects = []
    if target.word == 4:
        dialects += [("mips16", target, ("-mips16",)),
                     ("mips16-nopic", target, ("-mips16", "-mno-shared", "-mplt"))]
    if target.name.endswith("el"):
        triplet = f"mipsisa{8 * target.word}r6el-linux-gnu" + "abi64" * (target.word == 8)
        dialects += [("r6", replace(target, triplet=triplet), ("-mcompact-branches=always",))]
    for (name, machine, flags), level in itertools.product(dialects, ("O0", "O2", "Os")):
        static = name.endswith("nopic")
        yield Build(machine, "gcc", level, static, name, ("-g1", *flags))
        yield Build(machine, "gcc", level, static, f"bare-{name}", (*NO_TABLES, *flags),
                    CFI_SECTIONS)


def builds_without_libc(target: Target) -> Iterator[Build]:
    for level in LEVELS:
        yield Build(target, "clang", level, True)
        yield Build(target, "clang", level, True, "bare", NO_TABLES, CFI_SECTIONS)
    yield Build(target, "clang", "O2", True, "bare-medium", (*NO_TABLES, "-mcmodel=medium"),
                CFI_SECTIONS)


def all_builds() -> Iterator[Build]:
    for target in TARGETS.values():
        if target.no_libc:
            yield from builds_without_libc(target)
            continue
        for compiler, level, static in itertools.product(COMPILERS, LEVELS, (False, True)):
            yield Build(target, compiler, level, static)
        yield from variants(target)
