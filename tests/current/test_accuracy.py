"""Stepped programs whose tables today's compilers and libraries get wrong, or write oddly."""
from accuracy import stacks
from support.testing import CurrentTest


class Accuracy(CurrentTest):
    def test_stepped_programs_get_their_true_stacks(self):
        self.need_qemu_plugins()
        stacks.assert_true_stacks(self, [
            "arm-gcc16-Os-dynamic-tables", "loongarch64-gcc16-O0-static-tables",
            "i386-clang21-O0-dynamic-tables", "ppc64le-clang21-Os-dynamic-generated-2",
            "s390x-go-O2-static-go"])
