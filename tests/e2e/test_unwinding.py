"""Real programs, sampled here: other C libraries, other tables, no symbols, Go."""
import platform

from support.program import ROOT, ProgramTest, symbols

FIXTURES = ROOT / "tests/fixtures/unwind"
PATHS = {
    ("spin", "in_main", "main"): "root",
    ("spin", "in_thread", "thread_main"): "root",
    ("spin", "in_second_handler", "in_first_handler", "interrupted", "main"): "root",
    ("spin", "on_own_stack"): "stack-truncated",
    ("spin", "under_generated_code", "main"): "root",
}
OWN = {name for path in PATHS for name in path}


class Unwinding(ProgramTest):
    def setUp(self):
        super().setUp()
        if platform.machine() != "x86_64":
            self.unavailable("the program generates x86-64 code")

    def build(self, compiler, *flags):
        self.need(compiler)
        self.command(compiler, "-O2", "-pthread", "-Wl,--build-id", *flags,
                     FIXTURES / "places.c", "-o", "program")

    def spinning(self, leaf):
        """The samples in `leaf`, and the same ones once the program is stripped."""
        self.need("perf", "strip")
        result = self.command("perf", "record", "-q", "-N", "-o", "perf.data", "-e", "cpu-clock:u",
                              "-F", "4000", "--call-graph", "dwarf,32768", "./program", status=None)
        if result.returncode:
            self.unavailable("the kernel does not let perf sample: " + result.stderr.decode())
        named = self.samples()
        self.command("strip", "program")
        # perf may have no build id of Go's programs, and the file is then judged by its times.
        stripped = self.samples("--symfs", "/")
        pairs = [pair for pair in zip(named, stripped) if symbols(pair[0])[:1] == [leaf]]
        self.assertTrue(pairs)
        return zip(*pairs)

    def assert_same_stacks(self, named, stripped):
        def stack(sample):
            return [frame["ip"] for frame in sample["frames"]], sample["end"]
        for one, other in zip(named, stripped):
            self.assertEqual(stack(one), stack(other))

    def check(self, via):
        named, stripped = self.spinning("spin")
        found = {(tuple(name for name in symbols(s) if name in OWN), s["end"]) for s in named}
        self.assertEqual(found, set(PATHS.items()))
        self.assertEqual({sample["frames"][1]["via"] for sample in named}, {via})
        self.assert_same_stacks(named, stripped)

    def test_glibc(self):
        self.build("gcc")
        self.check("cfi")

    def test_static_glibc(self):
        self.build("gcc", "-static")
        self.check("cfi")

    def test_musl(self):
        self.build("musl-gcc")
        self.check("cfi")

    def test_static_musl(self):
        self.build("musl-gcc", "-static")
        self.check("cfi")

    def test_no_tables(self):
        self.build("gcc", "-fno-asynchronous-unwind-tables")
        self.check("code")

    def test_sframe_from_the_assembler(self):
        self.build("gcc", "-Wa,--gsframe")
        self.command("objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", "program")
        self.check("sframe")

    def test_go(self):
        self.need("go")
        # Without a build id, nothing would show that the stripped file is the one that ran.
        self.command("go", "build", "-ldflags=-B 0x" + "5a" * 20, "-o", "program",
                     FIXTURES / "goroutines.go")
        named, stripped = self.spinning("main.spin")
        for sample in named:
            self.assertEqual(symbols(sample)[1], "main.middle")
            self.assertIn("runtime.goexit", symbols(sample)[-1])
            self.assertEqual(sample["end"], "root")
        self.assert_same_stacks(named, stripped)
