"""Runs the commands of the recipes as they are written."""
import os
import re
import subprocess

from support.program import BUILD, ROOT, ProgramTest


class Recipes(ProgramTest):
    def follow(self, name, prefix=(), **variables):
        """Returns what each block of commands printed."""
        self.need("cc")
        if self.unspool("record", "-o", "probe.data", "--", "true", status=None).returncode:
            self.unavailable("the kernel does not let us sample")
        (self.dir / "examples").symlink_to(ROOT / "examples")
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/recipes" / name).read_text(), re.S)
        path = {"PATH": f"{BUILD}:{os.environ['PATH']}", **variables}
        # perf would send its recording down a pipe.
        return [self.command(*prefix, "sh", "-ec", f"{{\n{block}}} >printed; cat printed", env=path)
                .stdout.decode() for block in blocks]

    def test_hot_line(self):
        _, lines, source, callers = self.follow("hot-line.md")
        self.assertRegex(lines, r"demo.c:\d+ +find_median")
        self.assertRegex(source, r"% +\d+ +qsort\(")
        self.assertRegex(callers, r"compare_entries\n.*find_median.*\n.*main")

    def test_slow_python_line(self):
        if b"(with BPF)" not in self.unspool("record", "true", status=None).stderr:
            self.unavailable("the BPF collector cannot be used here")
        _, lines, source, callees = self.follow("slow-python-line.md")
        self.assertRegex(lines, r"Line.*\n.*backup.py:12 +pack")
        self.assertRegex(source, r"% +12 +body = zlib.compress")
        self.assertRegex(callees, r"(?s)pack.* deflate\n")

    def test_compare_builds(self):
        table, gate, archived = self.follow("compare-builds.md")
        for text in (table, archived):
            self.assertRegex(text, r"\[all\]\n.*(%|new) +place_queens")
        self.assertIn("slower", gate)

    def test_spike(self):
        timeline, tree = self.follow("spike.md")
        self.assertRegex(timeline, r"Spike .*\n\+.* rebuild_index\n")
        self.assertRegex(tree, r"(?m)^ *([6-9]\d|100)\.\d\d% .* rebuild_index")

    def test_gate(self):
        _, verdict = self.follow("gate.md")
        self.assertEqual(verdict.count("and 4 more"), 2)
        self.assertIn("the gate is closed", verdict)

    def test_most_bytes(self):
        self.need_tracefs()
        fields, tree, rest = self.follow("most-bytes.md", self.with_tracefs)
        self.assertIn('"count":16', fields)
        self.assertRegex(tree, r"(?s)97\.62% [^\n]* save_state.* 2\.38% [^\n]* log_request")
        self.assertNotIn("save_state", rest)

    def build_app(self):
        self.need("cc", "perf")
        self.command("cc", "-O2", "-g", ROOT / "examples/demo.c", "-o", "app")

    def assert_profiles_the_demo(self, name):
        self.assertIn("place_queens", (self.dir / name).read_text())

    def test_board(self):
        self.build_app()
        (self.dir / "rootfs").symlink_to("/")
        checked = self.follow("board.md")[2]
        self.assertRegex(checked, r"stacks are whole \((9\d|100)")
        self.assert_profiles_the_demo("flame.html")
        self.assertIn("place_queens", self.text("report", "-i", "unwound.data"))

    def test_stalled_loop(self):
        self.build_app()
        _, table, listing = self.follow("stalled-loop.md")
        self.assertIn("compare_entries", table)
        self.assertRegex(listing, r"(?s)demo.c:\d+ +for .*The costliest:\n *\d+\.\d\d%")

    def test_broken_stacks(self):
        self.build_app()
        self.command("perf", "record", "-e", "cpu-clock:u", "--call-graph", "dwarf,512",
                     "-o", "perf.data", "./app")
        checked, _ = self.follow("broken-stacks.md")
        self.assertRegex(checked, r"stack-truncated.*\n.*512 bytes is too short")
        self.assert_profiles_the_demo("flame.html")

    def test_lock_holder(self):
        if self.unspool("record", "--wall", "-o", "probe.data", "true", status=None).returncode:
            self.unavailable("the kernel does not let us record waits")
        _, table, wakers, callees = self.follow("lock-holder.md")
        self.assertIn("count_visit [lock]", table)
        self.assertRegex(wakers, r"Followed back[^\n]*\n\n[^\n]*housekeeper.*\n +save_statistics")
        self.assertIn("pause_for", callees)

    def test_container(self):
        self.build_app()
        with subprocess.Popen(["/bin/sh", "-c", "while ./app; do :; done"], cwd=self.dir, env={},
                              stdout=subprocess.DEVNULL) as process:
            try:
                self.follow("container.md", PID=str(process.pid))
            finally:
                process.kill()
        self.assert_profiles_the_demo("flame.html")

    def test_from_perf(self):
        self.build_app()
        _, report = self.follow("from-perf.md")
        self.assertRegex(report, r"main\n[^#]*place_queens")
        self.assert_profiles_the_demo("flame.html")
