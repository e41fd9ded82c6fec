"""Cross-builds unspool, and runs shell scripts beside it in an emulated Debian."""
import functools
import os
import re
import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

from record import workload
from support.program import ROOT

HERE = Path(__file__).resolve().parent
WORK = ROOT / "build-guests"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unspool" / "guests"


@dataclass(frozen=True)
class Port:
    debian: str
    triplet: str
    kernel_package: str
    qemu: tuple
    bus: str
    console: str

    @property
    def sysroot(self):
        return CACHE / self.debian / "root"


ARM64 = Port("arm64", "aarch64-linux-gnu", "linux-image-arm64",
             ("qemu-system-aarch64", "-M", "virt"), "mmio", "ttyAMA0")
PPC64EL = Port("ppc64el", "powerpc64le-linux-gnu", "linux-image-powerpc64le",
               ("qemu-system-ppc64", "-M", "pseries,x-vof=on"), "pci", "hvc0")


def run(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    output = result.stdout.decode(errors="replace")
    if result.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{output}")
    return output


@functools.cache
def cross_build(port):
    folder = WORK / port.debian
    libraries = [port.sysroot / top / port.triplet for top in ("usr/lib", "lib")]
    environment = {**os.environ, "PKG_CONFIG_SYSROOT_DIR": str(port.sysroot),
                   "PKG_CONFIG_LIBDIR": str(libraries[0] / "pkgconfig")}
    run("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "-DCMAKE_SYSTEM_NAME=Linux",
        f"-DCMAKE_SYSTEM_PROCESSOR={port.triplet.split('-')[0]}",
        f"-DCMAKE_C_COMPILER={port.triplet}-gcc", f"-DCMAKE_SYSROOT={port.sysroot}",
        f"-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,{libraries[0]}:{libraries[1]}",
        "-DCMAKE_SKIP_RPATH=ON", "-DUNSPOOL_ARCHIVES=OFF", env=environment)
    run("cmake", "--build", folder, "--target", "unspool", "-j", os.environ.get("JOBS", "2"),
        env=environment)
    return folder / "unspool"


class Image:
    """The files of an initramfs."""

    def __init__(self, port, folder):
        self.port, self.root = port, folder
        for name in ("bin", "dev", "modules", "out/home", "proc", "steps", "sys", "tmp", "etc"):
            (folder / name).mkdir(parents=True)
        (folder / "tmp").chmod(0o1777)
        (folder / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/:/bin/sh\n")
        shutil.copy(HERE / "init", folder)
        (folder / "init").chmod(0o755)
        shutil.copy(port.sysroot / "bin/busybox", folder / "bin")
        self.add_program(port.sysroot / "usr/bin/perf")
        self.add_program(cross_build(port))
        self.modules = []
        self.add_module(f"virtio_{port.bus}")
        self.add_module("virtio_blk")
        (folder / "modules/order").write_text("".join(f"/modules/{m}.ko\n" for m in self.modules))

    def add_module(self, name):
        source = next((self.port.sysroot / "lib/modules").rglob(f"{name}.ko"), None)
        if source and name not in self.modules:  # otherwise it is built in
            needs = re.search(rb"depends=([\w,]*)\0", source.read_bytes())[1].decode()
            for need in filter(None, needs.split(",")):
                self.add_module(need)
            shutil.copy(source, self.root / "modules")
            self.modules.append(name)

    def add_program(self, source, triplet=None):
        shutil.copy(source, self.root / "bin")
        self.add_libraries(source, triplet or self.port.triplet)

    def add_libraries(self, binary, triplet):
        folders = ([self.port.sysroot / top / triplet for top in ("lib", "usr/lib")]
                   if triplet == self.port.triplet else [Path("/usr") / triplet / "lib"])
        headers = run(f"{triplet}-readelf", "-dlW", binary, env={**os.environ, "LC_ALL": "C"})
        for name in re.findall(r"(?:Shared library: \[|interpreter: )(.*)\]", headers):
            target = self.root / (name[1:] if name.startswith("/") else f"lib/{triplet}/{name}")
            if not target.exists():
                source = next(f / target.name for f in folders if (f / target.name).exists())
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target)
                self.add_libraries(source, triplet)

    def add_workload(self, name, *flags, triplet=None):
        triplet = triplet or self.port.triplet
        program = workload.build(self.root / "bin" / name, *flags, compiler=f"{triplet}-gcc")
        self.add_libraries(program, triplet)


def boot(port, cpu, name, fill, steps):
    """Runs `steps`, a script for each name, in an image that `fill` may add to. Returns the folder
    of their results, which stays for whoever has a failure to look into."""
    folder = WORK / "runs" / name
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run([HERE / "fetch", port.debian, port.kernel_package, port.sysroot.parent],
                   check=True)
    image = Image(port, folder / "root")
    fill(image)
    for step, script in steps.items():
        (image.root / "steps" / step).write_text(script)
    run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd", cwd=image.root)
    with open(folder / "disk", "wb") as disk:
        disk.truncate(512 << 20)
    device = "virtio-blk-pci" if port.bus == "pci" else "virtio-blk-device"
    # -icount lets samples land on any instruction, and makes counts independent of the host's load.
    run(*port.qemu, "-cpu", cpu, "-accel", "tcg", "-smp", "1", "-icount", "shift=2,sleep=off",
        "-m", "1024", "-nic", "none", "-nodefaults", "-display", "none", "-no-reboot",
        "-serial", "file:console", "-kernel", next((port.sysroot / "boot").glob("vmlinu*")),
        "-initrd", "initrd", "-drive", "if=none,id=d,file=disk,format=raw,cache=unsafe",
        "-device", f"{device},drive=d",
        "-append", f"console={port.console} quiet panic=-1 cryptomgr.notests",
        cwd=folder, timeout=1800)
    with tarfile.open(folder / "disk") as results:
        if not results.getnames():
            raise RuntimeError("the guest left no results:\n" + (folder / "console").read_text())
        results.extractall(folder / "out")
    for large in ("disk", "initrd"):
        (folder / large).unlink()
    return folder / "out"
