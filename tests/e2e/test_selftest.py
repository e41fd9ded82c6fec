"""unspool_regs_load and the self-test: here, and cross-compiled for every CPU."""
import re

from support.cross import TARGETS, CrossTest
from support.program import ROOT

FUNCTIONS = ["take_snapshot", "libc_callback", "call_qsort", "variable_frame", "large_frame"]
FLAGS = ["-std=c11", "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64", "-Wall", "-Wextra", "-Wconversion",
         "-Werror", f"-I{ROOT / 'src'}", f"-I{ROOT / 'include'}"]


class SelfTest(CrossTest):
    def check(self, output):
        names = re.findall(r"^ *\d+ +[0-9a-f]+ \w+ +(\S+)$", output, re.M)
        self.assertEqual([name for name in names if name != "-"], FUNCTIONS)
        self.assertEqual(names[2], "-", "libc has frames between the callback and its caller")
        self.assertIn("end: root\npassed on ", output)

    def test_the_command_unwinds_its_own_stack_through_libc(self):
        self.check(self.text("selftest"))

    def cross_check(self, arch):
        core = [path for folder in ("base", "elf", "arch", "unwind")
                for path in (ROOT / "src" / folder).rglob("*.[cS]")]
        # Only the frames that are unwound gain from the optimiser, which is slow.
        self.tool(arch, "gcc", *FLAGS, "-O0", "-pipe", "-r", "-nostdlib", "-o", "core.o", *core)
        self.tool(arch, "gcc", *FLAGS, "-O2", "-c", ROOT / "tests/cross/selftest.c",
                  ROOT / "src/cli/self_check.c")
        for linking in ("-pie", "-static"):
            with self.subTest(linking):
                self.tool(arch, "gcc", linking, "-s", "-o", "selftest", "selftest.o",
                          "self_check.o", "core.o")
                output = self.emulate(arch, "./selftest").stdout.decode()
                self.check(output)
                self.assertTrue(output.endswith(f"passed on {arch}\n"), output)
        with self.subTest("signal frames"):
            self.tool(arch, "gcc", *FLAGS, "-O2", "-static", "-o", "signals", "core.o",
                      ROOT / "tests/cross/signal_frames.c")
            self.emulate(arch, "./signals")


for target in TARGETS:
    setattr(SelfTest, f"test_the_core_passes_under_qemu_on_{target}",
            lambda self, arch=target: self.cross_check(arch))
