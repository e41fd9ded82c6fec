"""The check that keeps includes pointing one way can fail."""
from support.program import ROOT, ProgramTest


class Layers(ProgramTest):
    def test_each_kind_of_fault_is_found(self):
        (self.dir / "src/unwind").mkdir(parents=True)
        (self.dir / "src/unwind/a.c").write_text(
            '#include "base/vec.h"\n#include "object/object.h"\n#include <zstd.h>\n'
            'int machine = EM_ARM;\n#include "arch/arm/exidx.h"\n')
        found = self.command(ROOT / "scripts/check-layers", status=1).stdout.decode()
        self.assertEqual([line.split(":")[1] for line in found.splitlines()], ["2", "3", "4", "5"])

    def test_a_circle_inside_a_folder_is_found(self):
        (self.dir / "src/base").mkdir(parents=True)
        for name, used in (("a.h", "b"), ("b.c", "c"), ("c.h", "a"), ("a.c", "a"), ("d.c", "a")):
            (self.dir / "src/base" / name).write_text(f'#include "base/{used}.h"\n')
        found = self.command(ROOT / "scripts/check-layers", status=1).stdout.decode()
        self.assertEqual(found, "a circle of includes: base/a -> base/b -> base/c -> base/a\n")
