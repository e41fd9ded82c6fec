"""Turns a build's sources into a program, with Debian's compilers or those of Debian testing."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from accuracy.targets import Target
from support.testing import on_host, testing_root

# By the CPUs for which Debian testing has GCC and a C library: the name of its packages.
TESTING_PORTS = {"x86_64": "", "i386": "i386", "aarch64": "arm64", "arm": "armhf", "thumb": "armhf",
                 "ppc64le": "ppc64el", "riscv64": "riscv64", "s390x": "s390x",
                 "loongarch64": "loong64"}
GO_PORTS = {"x86_64": "amd64", "i386": "386", "aarch64": "arm64", "arm": "arm",
            "ppc64le": "ppc64le", "riscv64": "riscv64", "s390x": "s390x"}


def root_with_gcc(target: Target) -> Path:
    port = TESTING_PORTS[target.name]
    cross = (f"gcc-{target.triplet}", f"libc6-dev-{port}-cross")
    return testing_root(*(cross if port else ("gcc", "libc6-dev")))


def compile_with_testing_gcc(target: Target, flags: list[str], sources: list[Path],
                             program: Path) -> None:
    """GCC starts further programs, so it has to run inside its root."""
    root = root_with_gcc(target)
    with tempfile.TemporaryDirectory(dir=root / "tmp") as folder:
        inner = Path(folder, "program")  # some sources reach the headers by this name
        inner.mkdir()
        for source in (*sources, *(Path(__file__).parent / "program").glob("*.h")):
            shutil.copy(source, inner)
        subprocess.run(["chroot", root, "env", "-C", f"/{inner.relative_to(root)}", target.gcc,
                        *flags, *(source.name for source in sources), "-o", "program"], check=True)
        shutil.copy(inner / "program", program)


def compile_with_testing_clang(target: Target, flags: list[str], sources: list[Path],
                               program: Path) -> None:
    """It compiles against the host's cross libraries, and the host's Clang links."""
    root = testing_root("clang")
    clang = on_host(root, str((root / "usr/bin/clang").resolve().relative_to(root)))
    headers = max(root.glob("usr/lib/llvm-*/lib/clang/*"))
    with tempfile.TemporaryDirectory() as folder:
        for source in sources:
            subprocess.run([*clang, *target.clang[1:], "-resource-dir", headers, "-isystem",
                            target.libraries.parent / "include", *flags, "-c", source],
                           cwd=folder, check=True)
        # Debian 12's GNU linker crashes on what a newer Clang says of a RISC-V object.
        linker = ["--ld-path=ld.lld-19"] * (target.name == "riscv64")
        subprocess.run([*target.clang, *linker, *flags, *sorted(Path(folder).iterdir()),
                        "-o", program], check=True)


def compile_go(target: Target, flags: list[str], sources: list[Path], program: Path) -> None:
    subprocess.run(["go", "build", *flags, "-o", program, *sources], check=True,
                   env={**os.environ, "GOARCH": GO_PORTS[target.name], "CGO_ENABLED": "0"})
