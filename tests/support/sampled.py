"""Records small programs, with unspool or with perf, and says which stacks were seen."""
import os
from pathlib import Path

from support.program import ROOT, UNSPOOL, ProgramTest, symbols

CODE = ROOT / "tests/fixtures/code"
RECORDERS = {"unspool": [UNSPOOL, "record"], "perf": ["perf", "record", "--call-graph", "dwarf"]}


class SampledTest(ProgramTest):
    def spinner(self, output, name, *flags, milliseconds=100):
        self.need("gcc")
        self.command("gcc", "-O2", f"-DNAME={name}", f"-DMILLISECONDS={milliseconds}", *flags,
                     CODE / "spin.c", "-o", output)

    def places(self):
        if os.uname().machine != "x86_64":
            self.unavailable("the generated code is for x86-64")
        self.command("gcc", "-O2", "-fno-omit-frame-pointer", CODE / "places.c", "-o", "places")

    def record(self, *command, recorder="unspool", flags=(), output="perf.data"):
        """Any JIT maps that the command names are deleted after the test."""
        self.need(RECORDERS[recorder][0])
        result = self.command(*RECORDERS[recorder], "-e", "cpu-clock:u", "-F", 499, "-o", output,
                              *flags, "--", *command, status=None)
        if any(word in result.stderr for word in (b"paranoid", b"seccomp", b"no perf_event_open")):
            self.unavailable(result.stderr.decode())
        self.maps = [Path(line) for line in result.stdout.decode().splitlines()
                     if line.startswith("/tmp/perf-")]
        for path in self.maps:
            self.addCleanup(path.unlink, missing_ok=True)
        self.assertEqual(result.returncode, 0, result.stderr.decode())
        return result.stderr.decode()

    def stacks(self, *arguments):
        """One for each sample, as "outer;inner", with "?" for a frame without a name."""
        return [";".join(name or "?" for name in reversed(symbols(sample)))
                for sample in self.samples(*arguments)]

    def assert_seen(self, ending, *arguments, least=15):
        stacks = self.stacks(*arguments)
        self.assertGreaterEqual(sum(stack.endswith(ending) for stack in stacks), least, set(stacks))

    def assert_never_seen(self, name, *arguments):
        self.assertEqual({stack for stack in self.stacks(*arguments) if name in stack}, set())
