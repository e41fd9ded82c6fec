"""Names from symbol tables and PLTs."""
import lzma
import random
import re
import struct

from support.binaries import NamesTest
from support.cross import TARGETS


def function(*names, size=16):
    """Assembly for aliases, each a binding and a name, and 32 bytes of code."""
    text = ""
    for binding, name in (name.split() for name in names):
        text += f".{binding} {name}\n.type {name},%function\n{name}:\n.size {name},{size}\n"
    return text + ".fill 32\n"


class Symbols(NamesTest):
    def assembled(self, text):
        self.put("code.s", ".text\n" + text)
        return self.build("-shared", "-nostdlib", "code.s", sources=[])

    def test_aliases_are_chosen_as_perf_does(self):
        groups = [("globl strong", "weak a_longer_weak_name"), ("local mine", "weak weaker"),
                  ("globl open", "local a_longer_local_name"), ("globl _few", "globl __many_more"),
                  ("globl longest", "globl brief"), ("globl _ZN1a3bcdEv", "globl _ZN1a1bEiiiiiii")]
        app = self.assembled("".join(function(*group) for group in groups))
        starts = [app.symbols[group[0].split()[1]] for group in groups]
        self.assertEqual(self.names(app.record(starts)),
                         ["strong", "mine", "open", "_few", "longest", "a::bcd"])

    def test_extents(self):
        app = self.assembled(
            function("globl sized") + function("globl unsized", size=0) + "label:\n.fill 32\n"
            + function("globl big", size=128) + "inner_label:\n.fill 32\n"
            + function("globl nested") + ".fill 32\n" + function("globl last", size=0)
            + '.section .more,"ax"\n.fill 32\n')
        expected = {15: "sized", 16: None, 63: "unsized", 64: "label", 130: "big", 160: "nested",
                    176: "big", 255: "last", 256: None}
        names = self.names(app.record(app.symbols["sized"] + offset for offset in expected))
        self.assertEqual(dict(zip(expected, names)), expected)

    def test_every_architecture(self):
        """Thumb bits, mapping symbols, descriptors and stubs, against objdump's labels."""
        for arch, (triplet, _) in TARGETS.items():
            with self.subTest(arch):
                app = self.build(compiler=f"{triplet}-gcc")
                listing = self.command(f"{triplet}-objdump", "-d", "app").stdout.decode()
                labels = {}
                for address, name in re.findall(r"(?m)^(\w+) <(.+)>:$", listing):
                    name = re.sub(r"\w+\.plt_call\.(\w+).*", r"\1@plt", name).lstrip(".")
                    labels.setdefault(name, int(address, 16))
                wanted = ["main", "hidden", "other_unit"]
                if arch != "ppc" and not arch.startswith("mips"):  # objdump labels no stubs there
                    wanted += ["puts@plt", "getenv@plt"]
                recording = app.record([labels[name] + 4 for name in wanted], arch=arch)
                self.assertEqual(self.names(recording), wanted)

    def test_x86_stubs(self):
        self.need("ld.lld")
        for flags, sections in [([], [".plt"]), (["-Wl,-z,ibtplt"], [".plt.sec"]),
                                (["-fuse-ld=lld"], [".plt", ".iplt"])]:
            with self.subTest(flags):
                app = self.build(*flags, compiler="x86_64-linux-gnu-gcc")
                names = self.names(app.record(a for s in sections for a in app.addresses(s)))
                for name in ["puts@plt", "getenv@plt", "picked@plt"]:
                    self.assertEqual(names.count(name), 16, name)

    def test_stripped(self):
        app = self.build("-rdynamic")
        recording = app.record([app.symbols["other_unit"], app.symbols["hidden"]])
        self.command("objcopy", "--only-keep-debug", "app", "mini")
        self.command("objcopy", "--strip-all", "--keep-symbol=hidden", "mini")
        self.command("strip", "app")
        self.assertEqual(self.names(recording), ["other_unit", None])

        self.put("mini.xz", lzma.compress((self.dir / "mini").read_bytes()))
        self.command("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "app")
        self.assertEqual(self.names(recording), ["other_unit", "hidden"])

        headless = bytearray(app.path.read_bytes())
        headless[0x28:0x30] = bytes(8)
        self.put("app", headless)
        self.assertEqual(self.names(recording), ["other_unit", None])

    def test_demangling_can_be_turned_off(self):
        app = self.assembled(function("globl _ZN5outer5innerEi"))
        recording = app.record([app.symbols["_ZN5outer5innerEi"]])
        self.assertEqual(self.names(recording), ["outer::inner"])
        self.assertEqual(self.names(recording, "--no-demangle"), ["_ZN5outer5innerEi"])

    def test_a_section_that_claims_to_be_huge_is_refused(self):
        app = self.build("-g", "-gz")
        data = bytearray(app.path.read_bytes())
        struct.pack_into("<Q", data, app.sections[".debug_info"][1] + 8, (64 << 20) + 1)
        self.put("app", data)
        self.assertEqual(self.names(app.record([app.symbols["hidden"]])), ["hidden"])
        self.assertIn("app: section .debug_info would expand past the limit", self.warnings())

    def test_too_many_program_headers(self):
        app = self.build()
        data = bytearray(app.path.read_bytes())
        struct.pack_into("<H", data, 0x38, 1025)
        self.put("app", data)
        self.assertEqual(self.names(app.record([app.symbols["hidden"]])), [None])

    def test_damaged_files_give_every_sample(self):
        app = self.build("-g")
        clean, chance = app.path.read_bytes(), random.Random(1)
        recording = app.record(app.addresses(step=5), with_id=False)
        areas = [(0, 800), (len(clean) - 2400, 2400)] + [
            place[1:] for name, place in app.sections.items() if re.search("debug|sym|rela", name)]
        for start, size in areas * 2:
            data = bytearray(clean)
            for _ in range(6):
                data[start + chance.randrange(size)] = chance.choice([0, 1, 0x7f, 0x80, 0xff])
            self.put("app", data)
            self.assertEqual(len(self.frames(recording, "--lines")), len(app.addresses(step=5)))
