"""`unspool script` beside the real `perf script`. current/test_perf.py runs these with today's."""
import re

from support.program import ROOT, ProgramTest

ROOT_FRAME = re.compile(r"(^| )(_start|_dl_start_user)\+0x")


def stacks(text):
    return text.rstrip("\n").split("\n\n")


def without_inventions(stack):
    """perf ends some stacks with addresses that lie in no binary."""
    return re.sub(r"(\n.* \[unknown] \((\[unknown]|\[stack]|//anon)\))+\Z", "", stack)


class PerfTest(ProgramTest):
    def record(self, *options):
        self.need("perf", "gcc")
        self.command("gcc", "-O2", "-g", "-fno-omit-frame-pointer", ROOT / "examples/demo.c", "-o",
                     "demo")
        result = self.command("perf", "record", "-q", "-F", "500", "-o", "perf.data", *options,
                              "./demo", status=None)
        if result.returncode:
            self.unavailable("the kernel does not let perf sample: " + result.stderr.decode())

    def in_common_dialect(self, text):
        """Later perfs than 6.1 pad ids wider, and give a frame's address in the process."""
        version = re.findall(rb"\d+", self.command("perf", "--version").stdout)
        if [int(number) for number in version[:2]] <= [6, 1]:
            return text
        return re.sub(r" +", " ", re.sub(r"(?m)^(\t *\w+ | +)", "", text))

    def both(self, *flags):
        theirs = self.command("perf", "script", "--no-inline", "-i", "perf.data", *flags).stdout
        # perf has no name for the stub of an ifunc, and does not know those in .plt.got. It
        # stretches _init, which has no size, over the head of the PLT.
        return [self.in_common_dialect(re.sub(r" (\S*@plt\S*|_init\b\S*)", " [unknown]", text))
                for text in (theirs.decode(), self.text("script", "--no-inline", *flags))]


class LikePerf(PerfTest):
    def test_unwound_stacks_match_line_for_line(self):
        self.record("-e", "cpu-clock:u", "--call-graph", "dwarf")
        theirs, ours = map(stacks, self.both())
        self.assertEqual(len(theirs), len(ours))
        whole = 0
        for their_stack, our_stack in zip(map(without_inventions, theirs), ours):
            if ROOT_FRAME.search(their_stack.splitlines()[-1]):
                whole += 1
                self.assertEqual(their_stack, our_stack)
            else:
                # perf gave up, as in an epilogue. We agree that far, and reach the root.
                self.assertEqual(their_stack, our_stack[:len(their_stack)])
                self.assertRegex(our_stack.splitlines()[-1], ROOT_FRAME)
        self.assertGreater(whole, 50)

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
        described = re.findall(r"# (?:hostname|os release|arch) .*", theirs)
        self.assertEqual(len(described), 3)
        for line in described:
            self.assertIn(line, ours)
