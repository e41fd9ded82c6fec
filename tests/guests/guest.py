"""Cross-builds unspool, and runs shell scripts beside it in an emulated Debian."""
import fcntl
import lzma
import os
import re
import shutil
import subprocess
import tarfile
import threading
from dataclasses import dataclass
from pathlib import Path

from record import workload
from support.program import ROOT, UNSPOOL
from support.testing import on_host, testing_root

HERE = Path(__file__).resolve().parent
WORK = ROOT / "build-guests"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unspool" / "guests"
# Besides the kernel: the guest's tools, and the libraries that unspool builds against.
PACKAGES = ("linux-perf", "busybox-static", "libc6-dev", "libdw-dev", "libzstd-dev", "liblzma-dev",
            "zlib1g-dev", "libdeflate-dev", "libiberty-dev", "libbpf-dev")


@dataclass(frozen=True)
class Port:
    debian: str
    triplet: str
    kernel_package: str
    qemu: tuple
    bus: str
    console: str
    testing: bool = False  # Debian 12 lacks the port
    # Packages of Debian testing: the emulator, where Debian 12's will not do, and a UEFI for it.
    qemu_package: str = ""
    firmware: str = ""
    build_flags: str = "-O1"
    newer_kernel: bool = False  # Debian testing's, under the same programs

    @property
    def sysroot(self):
        return CACHE / self.debian / "root"

    @property
    def compiler(self):
        if not self.testing:
            return [f"{self.triplet}-gcc"]
        return ["clang-19", f"--target={self.triplet}", f"--sysroot={self.sysroot}",
                f"--gcc-toolchain={self.sysroot}/usr", "-fuse-ld=lld", "-Qunused-arguments"]

    @property
    def emulator(self):
        if not self.qemu_package:
            return self.qemu
        root = testing_root(self.qemu_package, *filter(None, [self.firmware]))
        firmware = ["-bios", root / "usr/share" / self.firmware / "QEMU_EFI.fd"]
        return [*on_host(root, f"usr/bin/{self.qemu[0]}"), *self.qemu[1:],
                *firmware * bool(self.firmware)]

    @property
    def kernel_root(self):
        return CACHE / self.debian / "newer-kernel/root" if self.newer_kernel else self.sysroot

    @property
    def kernel(self):
        from_testing = self.testing or self.newer_kernel
        return next(self.kernel_root.glob("lib/modules/*/vmlinu*" if from_testing else
                                          "boot/vmlinu*"))


AMD64 = Port("amd64", "x86_64-linux-gnu", "linux-image-cloud-amd64",
             ("qemu-system-x86_64", "-M", "pc"), "pci", "ttyS0")
ARM64 = Port("arm64", "aarch64-linux-gnu", "linux-image-arm64",
             ("qemu-system-aarch64", "-M", "virt"), "mmio", "ttyAMA0")
PPC64EL = Port("ppc64el", "powerpc64le-linux-gnu", "linux-image-powerpc64le",
               ("qemu-system-ppc64", "-M", "pseries,x-vof=on"), "pci", "hvc0")
# These are there for their kernels, so their builds need not be fast ones.
ARMHF = Port("armhf", "arm-linux-gnueabihf", "linux-image-armmp",
             ("qemu-system-arm", "-M", "virt,highmem=off"), "mmio", "ttyAMA0", build_flags="-O0")
# Under -icount, qemu 7.2 hangs in the timer of MIPS.
MIPS64EL = Port("mips64el", "mips64el-linux-gnuabi64", "linux-image-5kc-malta",
                ("qemu-system-mips64el", "-M", "malta"), "pci", "ttyS0",
                qemu_package="qemu-system-mips", build_flags="-O0")
MIPSEL = Port("mipsel", "mipsel-linux-gnu", "linux-image-4kc-malta",
              ("qemu-system-mipsel", "-M", "malta"), "pci", "ttyS0",
              qemu_package="qemu-system-mips", build_flags="-O0")
RISCV64 = Port("riscv64", "riscv64-linux-gnu", "linux-image-riscv64",
               ("qemu-system-riscv64", "-M", "virt"), "mmio", "ttyS0", True, build_flags="-O0")
LOONG64 = Port("loong64", "loongarch64-linux-gnu", "linux-image-loong64",
               ("qemu-system-loongarch64", "-M", "virt"), "pci", "ttyS0", True,
               qemu_package="qemu-system-misc", firmware="qemu-efi-loongarch64", build_flags="-O0")


def run(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    output = result.stdout.decode(errors="replace")
    if result.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{output}")
    return output


def fetch(port, folder, *packages):
    run(HERE / "fetch", port.debian, folder, testing_root() if port.testing else "", *packages)
    return folder / "root"


def prepare(port):
    """Fetches the port, and returns unspool built for it. Any thread may call this."""
    WORK.mkdir(exist_ok=True)
    with open(WORK / f"{port.debian}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # No cross compiler here knows Debian testing, so its own compiler's libraries come too.
        fetch(port, port.sysroot.parent, port.kernel_package, *PACKAGES,
              *["libgcc-16-dev"] * port.testing)
        if port.newer_kernel:
            run(HERE / "fetch", port.debian, port.kernel_root.parent, testing_root(),
                port.kernel_package)
        is_host = port.triplet == f"{os.uname().machine}-linux-gnu"
        return UNSPOOL if is_host else cross_build(port)


def cross_build(port):
    folder = WORK / port.debian
    libraries = [port.sysroot / top / port.triplet for top in ("usr/lib", "lib")]
    environment = {**os.environ, "PKG_CONFIG_SYSROOT_DIR": str(port.sysroot),
                   "PKG_CONFIG_LIBDIR": str(libraries[0] / "pkgconfig")}
    run("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "-DCMAKE_SYSTEM_NAME=Linux",
        f"-DCMAKE_SYSTEM_PROCESSOR={port.triplet.split('-')[0]}",
        f"-DCMAKE_C_COMPILER={';'.join(port.compiler)}", f"-DCMAKE_SYSROOT={port.sysroot}",
        "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY",
        "-DCMAKE_BUILD_TYPE=Guest", f"-DCMAKE_C_FLAGS_GUEST={port.build_flags} -pipe -w",
        f"-DCMAKE_ASM_FLAGS_GUEST={' '.join(port.compiler[1:])}",
        f"-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,{libraries[0]}:{libraries[1]}",
        "-DCMAKE_SKIP_RPATH=ON", "-DUNSPOOL_ARCHIVES=OFF", env=environment)
    run("cmake", "--build", folder, "--target", "unspool", "-j", os.environ.get("JOBS", "2"),
        env=environment)
    return folder / "unspool"


class Image:
    """The files of an initramfs."""

    def __init__(self, port, folder):
        self.port, self.root = port, folder
        unspool = prepare(port)
        for name in ("bin", "dev", "modules", "out/home", "proc", "steps", "sys", "tmp", "etc"):
            (folder / name).mkdir(parents=True)
        (folder / "tmp").chmod(0o1777)
        (folder / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/:/bin/sh\n")
        shutil.copy(HERE / "init", folder)
        (folder / "init").chmod(0o755)
        shutil.copy(port.sysroot / "bin/busybox", folder / "bin")
        self.add_program(port.sysroot / "usr/bin/perf")
        self.add_program(unspool)
        self.add_library("libbpf.so.1")  # which unspool loads as it runs
        self.modules = []
        self.add_module(f"virtio_{port.bus}")
        self.add_module("virtio_blk")
        (folder / "modules/order").write_text("".join(f"/modules/{m}.ko\n" for m in self.modules))

    def add_module(self, name):
        source = next((self.port.kernel_root / "lib/modules").rglob(f"{name}.ko*"), None)
        if source and name not in self.modules:  # otherwise it is built in
            with (lzma.open if source.suffix == ".xz" else open)(source, "rb") as file:
                code = file.read()
            needs = re.search(rb"depends=([\w,]*)\0", code)[1].decode()
            for need in filter(None, needs.split(",")):
                self.add_module(need)
            (self.root / f"modules/{name}.ko").write_bytes(code)
            self.modules.append(name)

    def add_program(self, source, triplet=None):
        shutil.copy(source, self.root / "bin")
        self.add_libraries(source, triplet or self.port.triplet)

    def add_libraries(self, binary, triplet):
        headers = run("readelf", "-dlW", binary, env={**os.environ, "LC_ALL": "C"})
        for name in re.findall(r"(?:Shared library: \[|interpreter: )(.*)\]", headers):
            self.add_library(name, triplet)

    def add_library(self, name, triplet=None):
        triplet = triplet or self.port.triplet
        folders = ([self.port.sysroot / top / triplet for top in ("lib", "usr/lib")]
                   if triplet == self.port.triplet else [Path("/usr") / triplet / "lib"])
        target = self.root / (name[1:] if name.startswith("/") else f"lib/{triplet}/{name}")
        if not target.exists():
            source = next(f / target.name for f in folders if (f / target.name).exists())
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
            self.add_libraries(source, triplet)

    def add_packages(self, *packages):
        """Whole packages of the port, and those that they need; busybox keeps /bin."""
        root = fetch(self.port, CACHE / self.port.debian / packages[0], *packages)
        run("sh", "-c", 'tar -c -C "$0" --exclude=./usr/share/doc --exclude=./usr/share/man'
            ' --exclude=./usr/share/locale --exclude=./bin . | tar -x --skip-old-files', root,
            cwd=self.root)

    def add_workload(self, name, *flags, triplet=None, source=workload.SOURCE):
        triplet = triplet or self.port.triplet
        compiler, *needed = [f"{triplet}-gcc"] if self.port != LOONG64 else self.port.compiler
        program = workload.build(self.root / "bin" / name, *needed, *flags, compiler=compiler,
                                 source=source)
        self.add_libraries(program, triplet)


def emulate(*command, cwd, seconds):
    """Runs qemu until the guest's console says that it is over: not every kernel can power off."""
    with subprocess.Popen(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as qemu, open(cwd / "console", "wb", 0) as log:
        deadline = threading.Timer(seconds, qemu.kill)
        deadline.start()
        try:
            for line in qemu.stdout:
                log.write(line)
                if b"guest: finished" in line or b"Kernel panic" in line:
                    break
        finally:
            deadline.cancel()
            qemu.kill()


def boot(port, cpu, name, fill, steps, cpus=1, megabytes=1024, seconds=900):
    """Runs `steps`, a script for each name, in an image that `fill` may add to. Returns the folder
    of their results, which stays for whoever has a failure to look into."""
    folder = WORK / "runs" / name
    shutil.rmtree(folder, ignore_errors=True)
    image = Image(port, folder / "root")
    fill(image)
    for step, script in steps.items():
        (image.root / "steps" / step).write_text(script)
    run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd", cwd=image.root)
    with open(folder / "disk", "wb") as disk:
        disk.truncate(512 << 20)
    device = "virtio-blk-pci" if port.bus == "pci" else "virtio-blk-device"
    # -icount lets samples land on any instruction, and makes counts independent of the host's load.
    # It hangs some guests that have more than one CPU. A kernel may time its CPU by the wall clock,
    # so that has to keep the same pace.
    clock = ["-icount", "shift=2,sleep=off", "-rtc", "clock=vm"] * (cpus == 1)
    emulate(*port.emulator, "-cpu", cpu, "-accel", "tcg", "-smp", str(cpus), *clock,
            "-m", str(megabytes), "-nic", "none", "-nodefaults", "-display", "none", "-no-reboot",
            "-serial", "stdio", "-kernel", port.kernel,
            "-initrd", "initrd", "-drive", "if=none,id=d,file=disk,format=raw,cache=unsafe",
            "-device", f"{device},drive=d", "-append",
            f"console={port.console} quiet panic=-1 cryptomgr.notests", cwd=folder,
            seconds=seconds)
    with tarfile.open(folder / "disk") as results:
        if not results.getnames():
            raise RuntimeError("the guest left no results:\n" +
                               (folder / "console").read_text(errors="replace"))
        results.extractall(folder / "out")
    for large in ("disk", "initrd"):
        (folder / large).unlink()
    return folder / "out"
