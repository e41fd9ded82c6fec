"""PLT entries and call stubs are named by reading their code, on every CPU."""
import re

from support.cross import CrossTest
from support.perfdata import USER, Recording
from support.program import symbols

CALLEES = ["getenv", "puts", "rand"]
SOURCE = """
char *getenv(const char *); int puts(const char *), rand(void);
int main(void) { return puts(getenv("A")) + rand(); }
"""
BUILDS = [
    ("x86_64", []), ("x86_64", ["-fcf-protection", "-Wl,-z,ibtplt"]), ("i386", []),
    ("aarch64", []), ("aarch64", ["-Wl,-z,force-bti,-z,pac-plt"]), ("arm", ["-marm"]),
    ("ppc64le", []), ("ppc64le", ["-mcpu=power10"]), ("ppc64", []),
    ("ppc", ["-fno-pie", "-no-pie"]), ("riscv64", []), ("s390x", []),
    ("mips", ["-fno-pie", "-no-pie", "-mplt", "-mno-shared"]),
    ("mips64el", ["-fno-pie", "-no-pie", "-mplt", "-mno-shared", "-msym32",
                  "-Wl,-Ttext-segment=0x400000"]),
]


class StubTest(CrossTest):
    def test_stripped_stubs_have_the_names_that_objdump_gives(self):
        (self.dir / "main.c").write_text(SOURCE)
        for arch, flags in BUILDS:
            with self.subTest(arch=arch, flags=flags):
                self.tool(arch, "gcc", "-O2", *flags, "-o", "program", "main.c")
                listing = self.tool(arch, "objdump", "-d", "program")
                stubs = re.findall(r"^(\w+) <([^-\n]*plt[^-\n]*)>:", listing, re.M)
                self.tool(arch, "strip", "program")
                recording = Recording(arch)
                self.map_code(recording, 1, arch, "program", bias=0x10000000)
                for callee in CALLEES:
                    ip = 0x10000000 + next(int(at, 16) for at, name in stubs
                                           if re.search(rf"\b{callee}\b", name))
                    recording.sample(1, ip, [USER, ip])
                recording.write(self.dir / "perf.data")
                self.assertEqual([symbols(sample)[0] for sample in self.samples()],
                                 [f"{callee}@plt" for callee in CALLEES])

    def test_lazy_stubs_of_mips_are_named_by_the_symbols_that_point_at_them(self):
        (self.dir / "main.c").write_text(SOURCE)
        for arch in ("mipsel", "mips64"):
            with self.subTest(arch):
                self.tool(arch, "gcc", "-O2", "-s", "-o", "program", "main.c")
                table = self.tool(arch, "readelf", "-W", "--dyn-syms", "program")
                recording = Recording(arch)
                self.map_code(recording, 1, arch, "program", bias=0x10000000)
                for callee in CALLEES:
                    start = int(re.search(rf": (\w+) .* UND {callee}@", table)[1], 16)
                    for ip in (0x10000000 + start, 0x10000000 + start + 8):
                        recording.sample(1, ip, [USER, ip])
                recording.write(self.dir / "perf.data")
                self.assertEqual([symbols(sample)[0] for sample in self.samples()],
                                 [f"{callee}@plt" for callee in CALLEES for _ in range(2)])
