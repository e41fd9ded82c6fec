"""A short run of the proof in docs/accuracy.md; `make accuracy` does more."""
from accuracy import rules, stacks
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
# Shapes that only a few instructions have, so that every sample counts.
RARE_SHAPES = [
    "i386-gcc-O2-static-bare", "i386-gcc-Os-dynamic-bare", "arm-clang-O0-dynamic-bare",
    "aarch64-gcc-Os-dynamic-bare-generated-2", "ppc64le-gcc-O2-dynamic-bare-hardened",
    "ppc-gcc-Os-dynamic-bare-generated-2", "ppc-clang-Os-dynamic-bare-generated-2",
    "ppc-clang-O0-dynamic-bare-generated-3", "riscv64-gcc-Os-dynamic-bare-millicode",
    "riscv64-clang-O0-dynamic-bare-generated-3",
]


class AccuracyTest(ProgramTest):
    def test_stepped_programs_get_their_true_stacks(self):
        self.need_qemu_plugins()
        stacks.assert_true_stacks(self, BUILDS, every=3)
        stacks.assert_true_stacks(self, RARE_SHAPES)

    def test_rules_from_code_agree_with_cfi(self):
        for subject in rules.LIBRARIES:
            with self.subTest(subject.name):
                counts = rules.measure(subject, every=13)
                self.assertGreater(counts.total(), 5000)
                self.assertTrue(rules.meets(subject, counts), rules.row(subject, counts))
