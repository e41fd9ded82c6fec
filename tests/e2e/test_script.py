"""`unspool script` beside the real `perf script`."""
import re

from support.program import ROOT, ProgramTest


def stacks(text):
    return text.rstrip("\n").split("\n\n")


class LikePerf(ProgramTest):
    def record(self, *options):
        self.need("perf", "gcc")
        self.command("gcc", "-O2", "-g", "-fno-omit-frame-pointer", ROOT / "examples/demo.c", "-o",
                     "demo")
        result = self.command("perf", "record", "-q", "-F", "500", "-o", "perf.data", *options,
                              "./demo", status=None)
        if result.returncode:
            self.unavailable("the kernel does not let perf sample: " + result.stderr.decode())

    def both(self, *flags):
        theirs = self.command("perf", "script", "--no-inline", "-i", "perf.data", *flags).stdout
        # perf has no name for the stub of an ifunc, and does not know those in .plt.got.
        theirs, ours = (re.sub(r"\S*@plt", "@plt", text)
                        for text in (theirs.decode(), self.text("script", "--no-inline", *flags)))
        for address, stub in set(re.findall(r"(\w+) (@plt\S*)", ours)):
            theirs = theirs.replace(f"{address} [unknown]", f"{address} {stub}")
        # It stretches _init, which has no size, over the head of the PLT.
        return [re.sub(r" _init\b\S*", " [unknown]", text) for text in (theirs, ours)]

    def test_unwound_stacks_match_line_for_line(self):
        self.record("-e", "cpu-clock:u", "--call-graph", "dwarf")
        theirs, ours = map(stacks, self.both())
        self.assertEqual(len(theirs), len(ours))
        # Under the dynamic loader perf stops early or invents a caller.
        pairs = [pair for pair in zip(theirs, ours) if re.search(r" main\+0x", pair[1])]
        self.assertGreater(len(pairs), 50)
        # Once an epilogue has popped the frame pointer, its slot is below the dump and perf stops.
        stopped = [pair for pair in pairs if pair[1].startswith(pair[0] + "\n")]
        self.assertLess(len(stopped), len(pairs) / 20)
        for their_stack, our_stack in pairs:
            if (their_stack, our_stack) not in stopped:
                self.assertEqual(their_stack, our_stack)

    def test_fields_match_without_stacks(self):
        self.record("-e", "cpu-clock:u,task-clock:u", "--sample-cpu", "--user-regs", "-d")
        for flags in ([], ["--ns", "-F", "+pid,+misc,-period"], ["-F", "pid,ip,sym"],
                      ["-F", "comm,tid,uregs"]):
            with self.subTest(flags):
                theirs, ours = self.both(*flags)
                self.assertGreater(ours.count("\n"), 50)
                self.assertEqual(theirs.splitlines(), ours.splitlines())

    def test_max_stack_and_header(self):
        self.record("-e", "cpu-clock:u", "-g")
        theirs, ours = self.both("--max-stack", "1")
        self.assertEqual(stacks(theirs), stacks(ours))
        theirs, ours = self.both("--header")
        for line in re.findall(r"# (?:hostname|os release|arch) .*", theirs):
            self.assertIn(line, ours)
