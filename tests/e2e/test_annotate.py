"""`unspool annotate`, against objdump's reading of the same code."""
import os
import re

from support.binaries import BASE, PID, SOURCES, NamesTest
from support.cross import TARGETS
from support.perfdata import USER
from support.program import UNSPOOL
from support.terminal import on_terminal

INSTRUCTION = re.compile(r"(?m)^(.{7}) (.{7}) +([0-9a-f]+) [-+|> ]*(\S.*)$")


class Annotate(NamesTest):
    def prepare(self, *flags, arch="x86_64"):
        """Returns objdump's instructions of `total`, by address."""
        triplet = TARGETS[arch][0]
        self.put("loop.c", (SOURCES / "loop.c").read_text())
        self.app = self.build("-g", "loop.c", *flags, compiler=f"{triplet}-gcc", sources=[])
        listing = self.command(f"{triplet}-objdump", "-dz", "--no-show-raw-insn",
                               "app").stdout.decode()
        body = re.search(r"(?s)<\.?total>:\n(.*?)\n(\n\w+ <(?!\.L)|\nDis|$)", listing)[1]
        return {int(address, 16): text for address, text in re.findall(r"(\w+):\t(.*)", body)}

    def annotate(self, *arguments):
        self.output = self.text("annotate", *arguments)
        rows = INSTRUCTION.findall(self.output.partition("The costliest")[0])
        return {int(address, 16): (total.strip(), own.strip(), text)
                for total, own, address, text in rows}

    def record(self, stacks, arch="x86_64"):
        recording = self.app.record([], arch=arch)
        for stack in stacks:
            recording.sample(PID, BASE + stack[0], chain=[USER, *(BASE + at for at in stack)])
        recording.write(self.dir / "perf.data")

    def test_every_cpu(self):
        builds = [(arch, []) for arch in TARGETS] + [("arm", ["-marm"])]
        for arch, flags in builds:
            with self.subTest(arch=arch, flags=flags):
                expected = self.prepare(*flags, arch=arch)
                addresses = list(expected)
                self.record([[addresses[5]]] * 3 + [[addresses[6]]], arch)
                rows = self.annotate("total")
                self.assertEqual(list(rows), addresses[:len(rows)])
                self.assertEqual([rows[at][1] for at in addresses[4:7]], ["", "75.00%", "25.00%"])
                self.assertRegex(self.output, r"(?s):18  sum = mix.*mix \(inlined\) loop.c:6  ret")
                jumps = 0
                for address, (_, _, text) in rows.items():
                    target = re.search(r"\b([0-9a-f]+) <\.?(total|weigh|L\d+)(\+\w+)?>$",
                                       expected[address])
                    if target and not re.search("[#@;] |larl|bcl", expected[address]):
                        name = " <weigh" if target[2] == "weigh" else "$"
                        self.assertRegex(text, rf" {target[1]}{name}")
                        jumps += 1
                    if jumps < 2:
                        self.assertNotIn(".byte", text)
                self.assertGreaterEqual(jumps, 2)
                self.assertRegex(self.output, r"\+-*>  ")

    def test_mips16_is_refused_and_not_shown_as_other_instructions(self):
        self.record([[min(self.prepare("-mips16", arch="mipsel"))]], "mipsel")
        self.assertIn("no disassembler for the compact instructions of mipsel",
                      self.command(UNSPOOL, "annotate", "total", status=1).stderr.decode())

    def test_loongarch(self):
        """Debian 12 has no assembler for it: a loop of addi.d and bnez, then a return."""
        self.put("code.s", ".globl total\n.type total,@function\n"
                           "total: .long 0x02fffc84, 0x47fffc9f, 0x4c000020\n.size total,12\n")
        self.app = self.build("-shared", "-nostdlib", "code.s", compiler="x86_64-linux-gnu-gcc",
                              sources=[])
        code = self.app.path.read_bytes()
        self.put("app", code[:18] + (258).to_bytes(2, "little") + code[20:])
        start = self.app.symbols["total"]
        self.record([[start]], "loongarch64")
        self.assertEqual([row[2] for row in self.annotate("total").values()],
                         ["addi.d  $a0, $a0, -1", f"bnez    $a0, {start:x}", "ret"])

    def test_a_call_has_the_cost_of_its_callee_and_recursion_counts_once(self):
        expected = self.prepare()
        addresses = list(expected)
        call = next(at for at in addresses if "<weigh>" in expected[at])
        after = addresses[addresses.index(call) + 1]
        weigh = self.app.symbols["weigh"]
        self.record([[weigh, after], [weigh, after, after], [after], [call]])
        rows = self.annotate("total")
        self.assertEqual(rows[call][:2], ("75.00%", "25.00%"))
        self.assertEqual(rows[after][:2], ("25.00%", "25.00%"))
        self.assertRegex(self.output, r"The costliest:\n 75.00%.*<weigh>   loop.c:18\n")
        self.assertIn("<rand@plt>", self.output)

        near = self.annotate("total", "--percent-limit", "90", "--no-source")
        index = addresses.index(call)
        self.assertEqual(list(near), addresses[max(index - 8, 0):index + 9])
        self.assertNotIn("sum =", self.output)
        narrow = on_terminal(self, "annotate", "total", columns=50, NO_COLOR="1")
        self.assertIn("┌", narrow)
        self.assertLessEqual(max(map(len, narrow.splitlines()[2:])), 50)

    def test_an_inlined_function_is_shown_in_its_host(self):
        expected = self.prepare("-fno-plt")
        shift = next(at for at in expected if "sar" in expected[at])
        self.record([[shift], [min(expected)]])
        rows = self.annotate("mix")
        self.assertEqual(rows[shift][:2], ("100.00%", "100.00%"))
        self.assertNotIn(min(expected), rows)
        self.assertIn("inlined into total", self.output)
        self.assertIn("<rand>", self.text("annotate", "-s", "total"))

    def test_stripped_code_and_edited_source(self):
        expected = self.prepare()
        start = min(expected)
        self.record([[start]])
        os.utime(self.dir / "loop.c", (0, self.app.path.stat().st_mtime + 9))
        self.annotate("total")
        self.assertNotIn("sum =", self.output)
        self.assertIn("loop.c was changed after the build", self.output)
        self.command("x86_64-linux-gnu-strip", "app")
        self.assertEqual(self.annotate(f"app+{start:#x}")[start][0], "100.00%")
        self.assertIn(f"<app+{self.app.symbols['weigh']:#x}>", self.output)

    def test_what_cannot_be_done_says_why(self):
        self.record([[min(self.prepare())], [self.app.symbols["main"]]])
        for arguments, environment, message in (
                (["nothing"], {}, b"no sample passes"), (["a"], {}, b"several functions"),
                (["total"], {"UNSPOOL_LLVM": "/none.so"}, b"UNSPOOL_LLVM must name"),
                (["[app]", "--symfs", "."], {}, b"not here: give --symfs")):
            self.assertIn(message,
                          self.unspool("annotate", *arguments, env=environment, status=1).stderr)
        self.unspool("annotate", status=2)
