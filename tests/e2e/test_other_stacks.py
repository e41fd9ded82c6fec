"""Stacks that leave their dump, and stacks with roots of their own, in programs recorded here."""
import os
import re

from support.program import ROOT, ProgramTest, symbols

FIXTURES = ROOT / "tests/fixtures/unwind"
PATHS = {
    ("spin", "under_untouched_pages", "in_main", "main"),
    ("spin", "under_untouched_pages", "in_thread", "thread_main"),
    ("spin", "handler", "interrupted", "main"),
    ("spin", *["recurse"] * 40, "main"),
}


class OtherStacks(ProgramTest):
    def spinning(self, *options):
        """The samples in `spin`."""
        result = self.unspool("record", "-q", "-e", "cpu-clock:u", "-F", "2000", *options, "--",
                              "./program", status=None)
        if result.returncode:
            self.unavailable("cannot record: " + result.stderr.decode())
        samples = [sample for sample in self.samples() if symbols(sample)[:1] == ["spin"]]
        self.assertTrue(samples)
        return samples

    def paths(self, samples, names):
        return {(tuple(name for name in symbols(s) if name in names), s["end"]) for s in samples}

    def test_the_kernels_chain_goes_on_where_the_dump_ends(self):
        self.command("gcc", "-O2", "-pthread", "-fno-omit-frame-pointer",
                     "-fno-stack-clash-protection", FIXTURES / "other_stacks.c", "-o", "program")
        names = {name for path in PATHS for name in path}
        # With a second event the kernel follows the frame pointers, and not the collector.
        for options in ([], ["-e", "major-faults"], ["--no-bpf"], ["--call-graph", "dwarf,512"]):
            with self.subTest(options):
                samples = self.spinning(*options)
                self.assertEqual(self.paths(samples, names), {(path, "root") for path in PATHS})
                self.assertFalse([s for s in samples if s.get("caller_missing")])
                self.assertNotIn("[truncated]", "".join(
                    line for line in self.text("export", "--format", "folded").splitlines()
                    if ";spin" in line))

    def test_so_it_does_in_the_threads_of_a_static_program(self):
        self.command("gcc", "-O2", "-static", "-pthread", "-fno-omit-frame-pointer",
                     "-fno-stack-clash-protection", FIXTURES / "other_stacks.c", "-o", "program")
        samples = self.spinning("--call-graph", "dwarf,512")
        self.assertEqual({s["end"] for s in samples if "thread_main" in symbols(s)}, {"root"})

    def test_so_it_does_in_a_32_bit_task(self):
        if os.uname().machine != "x86_64":
            self.skipTest("the program is built for x86")
        self.need("i686-linux-gnu-gcc")
        self.command("i686-linux-gnu-gcc", "-O2", "-static", "-pthread", "-fno-omit-frame-pointer",
                     "-fno-stack-clash-protection", FIXTURES / "other_stacks.c", "-o", "program")
        names = {name for path in PATHS for name in path}
        self.assertEqual(self.paths(self.spinning(), names), {(path, "root") for path in PATHS})

    def test_without_frame_pointers_nothing_is_made_up(self):
        self.command("gcc", "-O2", "-pthread", "-fomit-frame-pointer",
                     "-fno-stack-clash-protection", FIXTURES / "other_stacks.c", "-o", "program")
        samples = self.spinning("--call-graph", "dwarf,512")
        self.assertEqual({(tuple(symbols(s)[:2]), s["end"]) for s in samples},
                         {(path[:2], "stack-truncated") for path in PATHS})
        self.assertNotIn("chain", {frame["via"] for s in samples for frame in s["frames"]})

    def test_c_under_go_has_its_go_callers(self):
        self.need("go")
        self.command("go", "build", "-o", "program", FIXTURES / "calls_c.go")
        path = ("spin", "in_c", "main.inGo", "main.main")
        for options in ([], ["-g"]):
            with self.subTest(options):
                self.assertEqual(self.paths(self.spinning(*options), path), {(path, "root")})

    def test_fibers_end_in_roots_of_their_own(self):
        found = self.command("/sbin/ldconfig", "-p").stdout.decode().split()
        boost = [word for word in found if word.startswith("/") and "libboost_context" in word]
        if not boost:
            self.unavailable("Boost.Context is not installed")
        # Newer releases export these functions only under their C++ names.
        exports = self.command("nm", "-D", boost[0]).stdout.decode()
        names = [f"-D{plain}={name}"
                 for name, plain in re.findall(r"T (_Z\w+?((?:make|jump)_fcontext)\w+)", exports)]
        self.command("gcc", "-O2", *names, FIXTURES / "fibers.c", boost[0], "-o", "program")
        found = {(*symbols(s)[:2], len(s["frames"]), s["end"]) for s in self.spinning()}
        self.assertEqual(found, {("spin", "in_libc_fiber", 3, "root"),
                                 ("spin", "in_boost_fiber", 3, "root")})
        self.assertRegex(self.text("export", "--format", "folded"),
                         r"(?m)^program;(make_fcontext|\[?libboost[^;]*);in_boost_fiber;spin ")
