"""The code behind today's perf's mappings, and today's CPython's trampolines."""
import re
from pathlib import Path

from support.conda import conda_root
from support.sampled import SampledTest
from support.testing import CurrentTest

CLOCK = """#include <time.h>
int main(void) {
    struct timespec now;
    for (long i = 0; i < 10000000; i++)
        clock_getres(CLOCK_MONOTONIC, &now);
}
"""

SCRIPT = """import os, time
def leaf(n): return n * 2 + 1
def middle(n): return sum(map(leaf, range(n)))
while time.process_time() < 0.6: middle(1000)
print(os.getpid())
"""


class TodaysPerf(CurrentTest, SampledTest):
    def test_the_vdso_is_named(self):
        (self.dir / "clock.c").write_text(CLOCK)
        self.command("gcc", "-O2", "clock.c", "-o", "clock")
        self.perf("record", "-e", "cpu-clock:u", "-F", 999, "--call-graph", "dwarf",
                  "-o", "perf.data", "./clock")
        inside = [sample for sample in self.samples() if sample["frames"][0]["dso"] == "[vdso]"]
        self.assertGreater(len(inside), 5)
        self.assertEqual({sample["end"] for sample in inside}, {"root"})
        self.assertIn("clock_getres", str({sample["frames"][0]["symbol"] for sample in inside}))

    def test_names_survive_the_injection_of_build_ids(self):
        self.spinner("app", "first", "-fno-omit-frame-pointer", milliseconds=300)
        self.perf("record", "-e", "cpu-clock", "-F", 499, "-g", "--no-buildid-mmap",
                  "-o", "perf.data", "./app")
        before = self.stacks()
        self.assertGreater(sum("first" in stack for stack in before), 50)
        for how in ["-b", "-B", "--mmap2-buildid-all"]:
            self.perf("inject", how, "-i", "perf.data", "-o", "injected")
            self.assertEqual([stack.count("first") for stack in self.stacks("-i", "injected")],
                             [stack.count("first") for stack in before], how)


class Trampolines(CurrentTest, SampledTest):
    def check(self, *python):
        (self.dir / "script.py").write_text(SCRIPT)
        pid = int(self.unspool("record", "-e", "cpu-clock:u", "--", *python, "script.py").stdout)
        for name in [f"perf-{pid}.map", f"jit-{pid}.dump"]:
            Path("/tmp", name).unlink(missing_ok=True)
        ends = [sample["end"] for sample in self.samples()]
        self.assertGreater(ends.count("root"), 0.97 * len(ends))
        self.assertGreater(sum(bool(re.search("py::<module>.*py::middle.*py::leaf", stack))
                               for stack in self.stacks()), 0.1 * len(ends))

    def test_stacks_cross_them(self):
        self.need("micromamba")
        for version, options in [("3.12", ["perf"]), ("3.13", ["perf", "perf_jit"]),
                                 ("3.14", ["perf", "perf_jit"])]:
            for option in options:
                with self.subTest(version=version, option=option):
                    self.check(conda_root(f"python={version}") / "bin/python",
                               "-X", option)
