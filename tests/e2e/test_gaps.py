"""No view draws a call that was never made where a stack skips a caller."""
import json

from e2e import test_chains as chains
from support.perfdata import USER, Recording
from support.program import ROOT, ProgramTest, symbols

MISSING = "[missing caller]"
PID, SP, JIT = 7, 0x7fff0000, 0x50000000


def folded(test, *options):
    """The stacks, without the names of their threads."""
    lines = test.text("export", "--format", "folded", *options).splitlines()
    return {line.rsplit(" ", 1)[0].split(";", 1)[1] for line in lines}


class RecordedByPerf(ProgramTest):
    TAILS = {"burn;middle;plain_leaf", f"burn;{MISSING};hidden_leaf", "burn;jumped_to;tail_leaf",
             f"burn;above_unlinked;{MISSING};deep_leaf", "burn;exported;library_leaf"}

    def tails(self, *options):
        return {stack.split(";main;")[1] for stack in folded(self, *options)
                if stack.endswith("_leaf")}

    def test_every_view_fills_the_gap(self):
        self.need("perf")
        build = ("gcc", "-O2", "-g", "-fno-omit-frame-pointer",
                 ROOT / "tests/fixtures/unwind/skipped_callers.c")
        self.command(*build, "-DLIBRARY", "-shared", "-fpic", "-o", "library.so")
        self.command(*build, "./library.so", "-o", "program")
        result = self.command("perf", "record", "-q", "-N", "-g", "-e", "cpu-clock:u", "-F", "2000",
                              "-o", "perf.data", "./program", status=None, env={"PATH": "/usr/bin"})
        if result.returncode:
            self.unavailable("cannot record: " + result.stderr.decode())
        self.assertEqual(self.tails(), self.TAILS)
        self.unspool("export", "--format", "perf", "-o", "stored.data")
        self.assertEqual(self.tails("-i", "stored.data"), self.TAILS)

        leaves = {(symbols(s)[0], symbols(s)[1], s["frames"][0].get("inferred_caller"),
                   s["frames"][0].get("caller_missing"))
                  for s in self.samples()
                  if s["frames"] and (symbols(s)[0] or "").endswith("_leaf")}
        self.assertEqual(leaves, {("plain_leaf", "burn", "middle", None),
                                  ("hidden_leaf", "burn", None, True),
                                  ("deep_leaf", "burn", "above_unlinked", True),
                                  ("tail_leaf", "burn", "jumped_to", None),
                                  ("library_leaf", "burn", "exported", None)})
        callers = self.text("report", "--callers", "plain_leaf")
        self.assertEqual(("middle" in callers, "burn" in callers), (True, False))
        self.assertIn(MISSING, self.text("report", "--callers", "hidden_leaf"))
        self.assertRegex(self.text("annotate", "middle"), r"\d% .*call.*<plain_leaf>")
        # Only the few samples in `unlinked` itself are known to have come through this call.
        self.assertRegex(self.text("annotate", "above_unlinked"),
                         r"\n +(1?\d\.\d\d% +){0,2}\w+ +call.*<unlinked>")
        self.unspool("flame", "-o", "graph.svg")
        self.assertRegex((self.dir / "graph.svg").read_text(), r"<title>middle [^<]*, inferred\)")


class OnEveryCpu(chains.ChainTest):
    arch = "x86_64"

    def test_the_call_names_the_skipped_function(self):
        cases = {"x86_64": ["at_leaf", *chains.OUTER],
                 "aarch64": ["at_entry", *chains.OUTER],
                 "ppc64le": ["at_popped", "to_framed", *chains.OUTER, 0],
                 "riscv64": ["at_stale", "to_framed", *chains.OUTER],
                 "s390x": ["at_leaf", *chains.OUTER]}
        for self.arch, chain in cases.items():
            with self.subTest(self.arch):
                self.setUp()
                self.record(chain[0], [USER, *chain])
                (sample,) = self.samples()
                self.assertEqual(sample["frames"][0].get("inferred_caller"), "middle")
                (stack,) = folded(self)
                self.assertIn(";outer;middle;", stack)
                report = json.loads(self.text("check", "--json"))
                self.assertEqual(report["whole"], 0)
                self.assertEqual(report["inferred"] + report["with_gaps"], 1)
                self.assertIn("0 of 1 stacks are whole", self.text("check"))


class InGeneratedCode(chains.ChainTest):
    """The frame pointer leads to a record that returns to `outer`."""
    arch = "x86_64"

    def unwind(self, beneath):
        fp = SP + 8 * len(beneath)
        stack = [fp if word == "fp" else word for word in beneath]
        recording = Recording(self.arch)
        recording.event(user_regs=0b111 << 6, stack=512)
        self.map_code(recording, PID, self.arch, "program")
        recording.mmap(PID, JIT, 0x1000, "//anon")
        recording.sample(PID, JIT + 0x10, [], regs={6: fp, 7: SP, 8: JIT + 0x10},
                         stack=recording.words(self.resolve(
                             [*stack, fp + 16, "to_outer", 0, "to_start", 0])))
        recording.write(self.dir / "perf.data")
        (sample,) = self.samples()
        self.assertEqual((symbols(sample)[1:], sample["end"]), (["outer", "_start"], "root"))
        return json.loads(self.text("check", "--json"))["whole"]

    def test_a_record_of_its_own_is_believed(self):
        self.assertEqual(self.unwind([JIT + 0x20, "fp", 0, 0]), 1)

    def test_what_a_finished_call_has_left_is_no_gap(self):
        self.assertEqual(self.unwind([0, "fp", JIT + 0x20, 0, 0, 0]), 1)

    def test_a_frame_pointer_that_was_only_saved_marks_a_gap(self):
        self.assertEqual(self.unwind([0, "fp", JIT + 0x20, 0, SP + 24, SP + 64]), 0)
        self.assertIn(MISSING, folded(self).pop())

    def test_so_does_a_return_address_in_the_function_that_was_passed_over(self):
        self.assertEqual(self.unwind([0, "to_middle_from_pointer", 0]), 0)
        self.assertRegex(folded(self).pop(), r"^_start;outer;middle;.missing caller.;[^;]*$")
