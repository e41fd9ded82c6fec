"""The programs that are stepped, and the ways in which they are built."""
import hashlib
import itertools
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator

from accuracy import generate, toolchains
from accuracy.targets import TARGETS, Target

PROGRAM = Path(__file__).resolve().parent / "program"
OTHERS = PROGRAM.parent / "other_programs"
COMPILERS = ("gcc", "clang")
NEWER = ("gcc16", "clang21")
SEEDS = range(1, 4)
LEVELS = ("O0", "O2", "Os", "O3")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
CFI_SECTIONS = (".eh_frame", ".eh_frame_hdr", ".debug_frame")
HARDENING = ("-fstack-protector-all", "-fstack-clash-protection", "-fno-omit-frame-pointer")
# arm64's headers suit any 64-bit CPU with the generic system calls. qemu maps only whole pages of
# a file, and copies the rest.
NO_LIBC = ("-nostdlib", "-isystem", "/usr/aarch64-linux-gnu/include",
           "-Wl,-z,separate-code")


@dataclass(frozen=True)
class Program:
    sources: tuple[Path, ...]
    jumps: int = 1  # how many non-local ones it makes; -1 if that depends on the compiler
    # For a program that starts on a stack of its own: how many frames lie beyond the function that
    # starts the stepper. Others are followed from their entry point.
    unseen_frames: int = 0
    seed: int = 0  # of a further source, which is generated


SHAPES = Program(tuple(sorted(PROGRAM.glob("*.c"))))
EXCEPTIONS = Program((PROGRAM / "main.c", OTHERS / "exceptions.cc"), jumps=-1)
FIBER = Program((OTHERS / "fiber.c", PROGRAM / "branches.c"), jumps=0, unseen_frames=1)
RUST = Program((OTHERS / "program.rs",), jumps=-1)
GO = Program((OTHERS / "program.go",), jumps=0, unseen_frames=2)


def generated(seed: int) -> Program:
    return Program((PROGRAM / "library.c", PROGRAM / "main.c"), seed=seed)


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
    program: Program = SHAPES

    @property
    def name(self) -> str:
        return "-".join([self.target.name, self.compiler, self.level,
                         "static" if self.static else "dynamic", self.variant])

    @property
    def options(self) -> list[str]:
        needed = self.target.clang_flags if "clang" in self.compiler else ()
        return [f"-{self.level}", *self.target.flags, *self.flags, *needed]

    @property
    def command(self) -> list[str]:
        drivers = {"clang": self.target.clang, "musl": ["musl-gcc"]}
        return [*drivers.get(self.compiler, [self.target.gcc]), *self.options]

    @property
    def root(self) -> Path:
        """Of the system whose libraries it runs with."""
        return toolchains.root_with_gcc(self.target) if self.compiler == "gcc16" else Path("/")

    def sources(self, folder: Path) -> list[Path]:
        own_libc = PROGRAM.parent / "no_libc/loongarch.c"
        sources = [own_libc if self.target.no_libc and source.name == "library.c" else source
                   for source in self.program.sources]
        if self.program.seed:
            sources.insert(0, folder / "generated.c")
            sources[0].write_text(generate.program(self.program.seed))
        return sources

    def compile(self, program: Path) -> None:
        sources = self.sources(program.parent)
        flags = ["-D_GNU_SOURCE", "-w", f"-I{PROGRAM}", *NO_LIBC * self.target.no_libc,
                 *["-DWITHOUT_LIBRARY_CALLS"] * bool(self.program.seed),
                 *(["-static", "-fno-pie"] if self.static else ["-fpie", "-pie", "-Wl,-z,lazy"])]
        if self.compiler == "go":
            toolchains.compile_go(self.target, list(self.flags), sources, program)
        elif self.compiler == "rustc":
            subprocess.run(["rustc", f"-Copt-level={self.level[1:]}", *self.flags, *sources,
                            "-o", program], check=True)
        elif self.compiler == "gcc16":
            toolchains.compile_with_testing_gcc(self.target, self.options + flags, sources, program)
        elif self.compiler == "clang21":
            toolchains.compile_with_testing_clang(self.target, self.options + flags, sources,
                                                  program)
        else:
            libraries = ["-lstdc++", "-lm", *["-shared-libgcc"] * (not self.static)]
            subprocess.run([*self.command, *flags, *sources,
                            *libraries * (self.program == EXCEPTIONS), "-o", program], check=True)

    def make(self, cache: Path) -> Path:
        """Compiles and links, unless `cache` already has the result."""
        digest = hashlib.sha256(repr(self).encode())
        digest.update(generate.program(self.program.seed).encode() * bool(self.program.seed))
        for source in [*self.program.sources, *sorted(PROGRAM.glob("*.h"))]:
            digest.update(source.read_bytes())
        program = cache / digest.hexdigest()[:16] / "program"
        if not program.exists():
            program.parent.mkdir(parents=True, exist_ok=True)
            self.compile(program)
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
    for compiler in ("clang", "gcc16"):
        for level in LEVELS:
            yield Build(target, compiler, level, True)
            yield Build(target, compiler, level, True, "bare", NO_TABLES, CFI_SECTIONS)
        yield Build(target, compiler, "O2", True, "bare-medium", (*NO_TABLES, "-mcmodel=medium"),
                    CFI_SECTIONS)


def other_programs(target: Target) -> Iterator[Build]:
    """Besides the program of shapes, and with the compilers that only some CPUs have."""
    def with_generated(compiler: str, level: str, seed: int) -> Iterator[Build]:
        yield Build(target, compiler, level, target.no_libc, f"generated-{seed}",
                    program=generated(seed))
        yield Build(target, compiler, level, target.no_libc, f"bare-generated-{seed}", NO_TABLES,
                    (*CFI_SECTIONS, ".ARM.exidx"), generated(seed))

    newer = NEWER if target.name in toolchains.TESTING_PORTS else ()
    for compiler in ("clang", "gcc16") if target.no_libc else (*COMPILERS, *newer):
        for level, seed in zip(("O2", "Os", "O0"), SEEDS):
            yield from with_generated(compiler, level, seed)
    if target.no_libc:
        return
    for compiler, level in itertools.product(newer, ("O0", "O2", "Os")):
        yield Build(target, compiler, level)
    for compiler in ("gcc", *newer[:1], *["clang"] * target.lld):
        yield Build(target, compiler, "O2", False, "lto", ("-g1", "-flto"))
    yield Build(target, "gcc", "O2", False, "fiber", program=FIBER)
    yield Build(target, "gcc", "O2", True, "fiber", program=FIBER)
    if target.name in toolchains.TESTING_PORTS:
        compilers = COMPILERS if target.name in ("x86_64", "arm", "thumb") else ("clang",)
        for compiler, level in itertools.product(compilers, ("O0", "O2")):
            yield Build(target, compiler, level, False, "exceptions", program=EXCEPTIONS)
    if target.name in toolchains.GO_PORTS:
        yield Build(target, "go", "O2", True, "go", (), program=GO)
    if target.name == "x86_64":
        for level in ("O0", "O2", "Os"):
            yield Build(target, "rustc", level, False, "rust", (), program=RUST)
            yield Build(target, "musl", level, level == "Os", "musl")


def all_builds() -> Iterator[Build]:
    for target in TARGETS.values():
        yield from other_programs(target)
        if target.no_libc:
            yield from builds_without_libc(target)
            continue
        for compiler, level, static in itertools.product(COMPILERS, LEVELS, (False, True)):
            yield Build(target, compiler, level, static)
        yield from variants(target)
