"""The CPUs under test, and what must be known of each to build for it and step it."""
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

SKIP = -1


@dataclass(frozen=True)
class Target:
    name: str
    triplet: str
    qemu: str
    uname: str
    word: int
    # perf's register bit for each number that qemu logs, in qemu's order.
    bits: tuple[int, ...]
    sp: int
    link: Optional[int] = None
    spare_link: Optional[int] = None
    flags: tuple[str, ...] = ()
    clang_flags: tuple[str, ...] = ()
    qemu_flags: tuple[str, ...] = ()
    lld: bool = True
    # Where qemu's signal frame is not the kernel's: how far above SP it keeps the registers.
    signal_registers: Optional[int] = None
    # Debian 12 has neither GCC nor a C library for it, so Clang builds it with no_libc/.
    no_libc: bool = False

    @property
    def gcc(self) -> str:
        return f"{self.triplet}-gcc"

    @property
    def clang(self) -> list[str]:
        return ["clang-19" if self.no_libc and shutil.which("clang-19") else "clang",
                f"--target={self.triplet}", "-Qunused-arguments", "-static-libgcc",
                *["-fuse-ld=lld"] * self.lld]

    @property
    def objcopy(self) -> str:
        return "llvm-objcopy" if self.no_libc else f"{self.triplet}-objcopy"

    @property
    def libraries(self) -> Path:
        cross = Path("/usr", self.triplet, "lib")
        return cross if (cross / "libc.so.6").exists() else Path("/usr/lib", self.triplet)

    def logged(self, bit: Optional[int]) -> int:
        return -1 if bit is None else self.bits.index(bit)


POWER = (32, 36, 35, *[SKIP] * 6, *range(32))
MIPS = (0, *[SKIP] * 4, *range(1, 26), SKIP, SKIP, *range(28, 32))

TARGETS = {target.name: target for target in [
    Target("x86_64", "x86_64-linux-gnu", "x86_64", "x86_64", 8,
           (*range(8), *range(16, 24), 8), sp=7, qemu_flags=("-cpu", "max")),
    Target("i386", "i686-linux-gnu", "i386", "i686", 4, tuple(range(9)), sp=7),
    Target("aarch64", "aarch64-linux-gnu", "aarch64", "aarch64", 8, (32, *range(32)), sp=31,
           link=30, qemu_flags=("-cpu", "max,pauth-impdef=on,sve256=on,sme=off")),
    Target("arm", "arm-linux-gnueabihf", "arm", "armv7l", 4, tuple(range(16)), sp=13, link=14,
           flags=("-marm",)),
    Target("thumb", "arm-linux-gnueabihf", "arm", "armv7l", 4, tuple(range(16)), sp=13, link=14,
           flags=("-mthumb",)),
    Target("ppc64le", "powerpc64le-linux-gnu", "ppc64le", "ppc64le", 8, POWER, sp=1, link=36,
           qemu_flags=("-cpu", "power10"), signal_registers=376),
    Target("ppc64", "powerpc64-linux-gnu", "ppc64", "ppc64", 8, POWER, sp=1, link=36, lld=False,
           signal_registers=376),
    Target("ppc", "powerpc-linux-gnu", "ppc", "ppc", 4, POWER, sp=1, link=36,
           clang_flags=("-msecure-plt",)),
    Target("riscv64", "riscv64-linux-gnu", "riscv64", "riscv64", 8, (0, SKIP, *range(1, 32)),
           sp=2, link=1, spare_link=5, lld=False),
    Target("s390x", "s390x-linux-gnu", "s390x", "s390x", 8, (32, 33, *range(32)), sp=15, link=14,
           qemu_flags=("-d", "cpu,fpu,nochain"), lld=False),
    Target("loongarch64", "loongarch64-linux-gnu", "loongarch64", "loongarch64", 8,
           (0, SKIP, SKIP, *range(1, 32)), sp=3, link=1, flags=("-mno-lsx",), no_libc=True),
    *(Target(name, f"{name}-linux-gnu" + "abi64" * (word == 8), name, name, word, MIPS, sp=29,
             link=31, spare_link=15, lld=False)
      for name, word in (("mips64el", 8), ("mips64", 8), ("mipsel", 4), ("mips", 4))),
]}
