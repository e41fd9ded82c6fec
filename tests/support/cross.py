"""Builds programs for each CPU, runs them under qemu-user, and maps them into recordings."""
from support.program import ProgramTest

# Our name for each CPU: its toolchain's prefix and its emulator.
TARGETS = {
    "x86_64": ("x86_64-linux-gnu", "qemu-x86_64"),
    "i386": ("i686-linux-gnu", "qemu-i386"),
    "aarch64": ("aarch64-linux-gnu", "qemu-aarch64"),
    "arm": ("arm-linux-gnueabihf", "qemu-arm"),
    "ppc64le": ("powerpc64le-linux-gnu", "qemu-ppc64le"),
    "ppc64": ("powerpc64-linux-gnu", "qemu-ppc64"),
    "ppc": ("powerpc-linux-gnu", "qemu-ppc"),
    "riscv64": ("riscv64-linux-gnu", "qemu-riscv64"),
    "s390x": ("s390x-linux-gnu", "qemu-s390x"),
    "mips64el": ("mips64el-linux-gnuabi64", "qemu-mips64el"),
    "mips64": ("mips64-linux-gnuabi64", "qemu-mips64"),
    "mipsel": ("mipsel-linux-gnu", "qemu-mipsel"),
    "mips": ("mips-linux-gnu", "qemu-mips"),
}


class CrossTest(ProgramTest):
    def tool(self, arch, name, *arguments):
        program = f"{TARGETS[arch][0]}-{name}"
        self.need(program)
        return self.command(program, *arguments).stdout.decode()

    def emulate(self, arch, *arguments, **options):
        triplet, qemu = TARGETS[arch]
        self.need(qemu)
        # The second flag keeps a cross C library from the host's own, through ld.so.cache.
        return self.command(qemu, "-L", f"/usr/{triplet}", "-E",
                            f"LD_LIBRARY_PATH=/usr/{triplet}/lib", *arguments, **options)

    def labels(self, arch, program):
        """The address of each symbol, without the Thumb bit."""
        rows = (line.split() for line in self.tool(arch, "nm", program).splitlines())
        return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}

    def map_code(self, recording, pid, arch, program, bias=0):
        for row in map(str.split, self.tool(arch, "readelf", "-lW", program).splitlines()):
            if row[:1] == ["LOAD"] and "E" in "".join(row[6:-1]):
                offset, address, _, size = (int(field, 16) for field in row[1:5])
                recording.mmap(pid, bias + address, size, self.dir / program, offset)
