"""A short run of the proof in docs/accuracy.md; `make accuracy` does more."""
import tempfile
from pathlib import Path

from accuracy import rules, stacks
from accuracy.builds import all_builds
from support.program import ProgramTest

# For each CPU one build with tables and one without, and one for each other kind of table and
# of program.
BUILDS = [
    "x86_64-gcc-O2-dynamic-tables", "x86_64-clang-Os-dynamic-bare", "x86_64-gcc-O2-dynamic-sframe",
    "i386-clang-O3-static-tables", "i386-gcc-O2-dynamic-bare",
    "aarch64-clang-Os-dynamic-pac", "aarch64-gcc-O0-dynamic-bare",
    "arm-clang-O2-dynamic-exidx", "thumb-gcc-Os-static-tables", "thumb-gcc-O2-dynamic-bare",
    "ppc64le-gcc-O3-dynamic-tables", "ppc64le-clang-O2-dynamic-bare",
    "ppc64-gcc-Os-dynamic-tables", "ppc-gcc-O2-dynamic-bare",
    "riscv64-gcc-Os-dynamic-millicode", "riscv64-clang-O2-dynamic-bare",
    "s390x-gcc-O2-static-tables", "s390x-gcc-Os-dynamic-bare",
    "loongarch64-clang-O0-static-tables", "loongarch64-clang-O0-static-bare",
    "mips64el-gcc-O2-dynamic-tables", "mips-gcc-Os-dynamic-bare",
    "mipsel-gcc-Os-dynamic-bare-mips16",
    "x86_64-gcc-O2-dynamic-exceptions", "ppc64le-clang-O2-dynamic-generated-1",
    "arm-clang-Os-dynamic-bare-generated-2",
]


class AccuracyTest(ProgramTest):
    def test_stepped_programs_get_their_true_stacks(self):
        self.need_qemu_plugins()
        builds = {build.name: build for build in all_builds()}
        for name in BUILDS:
            with self.subTest(name), tempfile.TemporaryDirectory() as work:
                score = stacks.measure(builds[name], Path(work), every=3)
                self.assertGreater(score.counts.total(), 500)
                self.assertTrue(score.meets_limits(), f"{score.row(name)}\n{score.explanation()}")

    def test_rules_from_code_agree_with_cfi(self):
        for subject in rules.LIBRARIES:
            with self.subTest(subject.name):
                counts = rules.measure(subject, every=13)
                self.assertGreater(counts.total(), 5000)
                self.assertTrue(rules.meets(subject, counts), rules.row(subject, counts))
