"""Recording Debian's Python, Java and node. test_runtime_views.py has what views make of it."""
import json
import os
import shutil
import time
from pathlib import Path

from runtimes import cases, programs
from runtimes.cases import RATE
from support.screen import Screen
from support.store import Store


class Debian(cases.RuntimeTest):
    def gaps(self, *arguments):
        """The advice for each."""
        (runtime,) = json.loads(self.text("check", "--json", *arguments))["runtimes"]
        self.assertEqual(runtime["language"], self.language)
        return {gap["gap"]: gap["advice"] for gap in runtime["gaps"]}


class Python(cases.Python, Debian):
    program = "/usr/bin/python3"

    def test_a_running_process_and_each_rotated_file(self):
        child = self.start(self.program, "shop.py", 60, "wait")
        self.assert_true(self.record(*RATE, "-p", child.pid, "--duration", "1s"),
                         "native_spin serve main <module>")
        self.unspool("record", "-N", *RATE, "-p", child.pid, "--duration", "1s", "-o", "part",
                     "--switch-output", "400ms")
        names = [{frame["symbol"] for sample in self.samples("-i", part)
                  for frame in programs.interpreted(sample)} for part in self.dir.glob("part*")]
        self.assertGreater(sum("serve" in some for some in names), 1)
        self.assertFalse(any("[unknown Python function]" in some for some in names))

    def test_the_agent_and_top(self):
        self.record(*RATE, "true")
        store = Store()
        self.addCleanup(store.stop)
        self.unspool("agent", "--push", store.url, "--interval", "100ms", *RATE, self.program,
                     "shop.py", 0.3)
        self.assertIn(("descend", "add_up"), {sample.stack[-2:] for sample in store.samples()})
        screen = Screen(self, "top", "-d", "0.1", "--", self.program, "shop.py", "60")
        screen.wait(r"add_up +\[python\]")
        screen.quit()

    def test_a_greenlet_is_a_stack_of_its_own(self):
        """Above its start lies whatever its parent has done since."""
        if self.command(self.program, "-c", "import greenlet", status=None).returncode:
            self.unavailable("python3-greenlet is not installed")
        samples = self.record(*RATE, self.program, "-c", """if True:
            import greenlet
            def work():
                while True: sum(range(99999)), main.switch()
            def deep(levels): return list(map(deep, [levels - 1])) if levels else child.switch()
            main, child = greenlet.getcurrent(), greenlet.greenlet(work)
            deep(5)
            for turn in range(300): deep(turn % 9)""")
        working = [sample for sample in samples if "work" in dict(programs.mixed(sample))]
        whole = [sample for sample in working if sample["end"] == "root" and
                 "/_greenlet." in sample["frames"][-1]["dso"] and "runtime_gap" not in sample]
        self.assertGreater(len(whole), max(50, len(working) * 0.95))

    def test_a_container(self):
        """Its Python is at a path that only it has, and it numbers its processes itself."""
        if os.geteuid():
            self.unavailable("namespaces need root")
        (self.dir / "inside").mkdir()
        script = (f"mount -t tmpfs none inside && cp {self.program} inside/snake && "
                  "PYTHONHOME=/usr inside/snake shop.py 0.4")
        samples = self.record(*RATE, "unshare", "--mount", "--pid", "--fork", "sh", "-c", script)
        self.assert_true(samples, "native_spin serve main <module>")

    def asleep(self, samples):
        return {tuple((frame["symbol"], frame["line"]) for frame in programs.interpreted(sample))
                for sample in samples if "clock_nanosleep" in str(programs.mixed(sample))}

    def test_wall_time(self):
        sites = programs.call_sites("python")
        expected = {(("main", *sites["clock_nanosleep"]), ("<module>", *sites["main"]))}
        child = self.start(self.program, "shop.py", 60, "sleep")
        while "nanosleep" not in Path(f"/proc/{child.pid}/wchan").read_text():
            time.sleep(0.01)
        samples = self.record("--wall", "-p", child.pid, "--duration", "200ms")
        self.assertEqual(self.asleep(samples), expected)
        samples = self.record("--wall", self.program, "-c", "import time\n"
                              "for _ in range(20): time.sleep(0.02)")
        self.assertIn((("<module>", 2),), self.asleep(samples))

    def test_without_bpf_there_is_no_guess_but_a_cure(self):
        self.unspool("record", "-N", *RATE, "--no-bpf", self.program, "shop.py", 0.1)
        self.assertFalse(any(map(programs.interpreted, self.samples())))
        self.assertRegex(self.gaps()["no-bpf"], "CAP_BPF.*-X perf")

    def test_names_that_are_not_ascii_outlive_their_code(self):
        self.record(*RATE, self.program, "-c", "for n in range(3000):\n"
                    " exec(compile('sum(range(5000))', f'/caf\\xe9/\\u6587{n}.py', 'exec'))")
        files = [frame["file"] or "" for sample in self.samples()
                 for frame in programs.interpreted(sample)[:1]]
        self.assertGreater(sum(file.startswith("/café/文") for file in files), 10)
        self.assertLess(files.count(""), len(files) / 4)

    def test_a_stack_past_the_limit(self):
        self.record(*RATE, self.program, "-c", "import sys; sys.setrecursionlimit(9000)\n"
                    "def down(n): return down(n - 1) if n else sum(range(9_000_000))\ndown(5000)")
        self.assertIn("too-deep", self.gaps())

    def test_code_that_is_overwritten_while_it_runs(self):
        """The name's length and width now lie, as they might in any damaged process."""
        self.record(*RATE, self.program, "-c", "import ctypes, os\n"
                    "def broken():\n"
                    "    ctypes.memset(id(broken.__code__.co_qualname) + 16, 0xff, 24)\n"
                    "    sum(range(9_000_000)); os._exit(0)\n"
                    "broken()")
        self.assertRegex(self.text("export", "--format", "folded", "-o", "-"),
                         r"<module>[^;]*;\[unknown Python function\]")


class Java(cases.Java, Debian):
    program = "/usr/bin/java"

    def test_a_running_process_with_every_line(self):
        child = self.start(self.program, "-XX:+UnlockDiagnosticVMOptions",
                           "-XX:+DebugNonSafepoints", "-XX:+UseSerialGC", "Shop", 1000000)
        self.assert_true(self.record(*RATE, "-p", child.pid, "--duration", "2s"), "mix addUp",
                         self.PATHS[0])
        self.assertNotIn("no-leaf-lines", self.gaps())
        self.assertIn("return spin(50000);", self.text("report", "--source", "Shop.tiny"))
        own = self.text("report", "--own", "--limit", 0)
        self.assertIn("Shop.serve", own)
        self.assertNotIn("java.util", own)

    def test_frame_pointers_alone(self):
        self.unspool("record", "-N", *RATE, "-g", self.program, "Shop", 200)
        self.assertIn("without -g", self.gaps()["not-read"])


class JavaScript(cases.JavaScript, Debian):
    program = "node"

    def test_a_wait_that_ends_with_the_process_and_a_regular_expression(self):
        self.record("--wall", "node", "-e",
                    "for (let i = 0; i < 100; i++) /(a|b)*c/.test('ab'.repeat(300));"
                    "require('child_process').exec(`sleep 1; kill -9 ${process.pid}`);"
                    "function doze() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)"
                    "} doze()", killed=True)
        folded = self.text("export", "--format", "folded", "-o", "-")
        self.assertIn(";doze;", folded)
        self.assertIn(";[regular expression]", folded)

    def test_scripts_that_the_collector_moves_keep_their_file_and_lines(self):
        (self.dir / "scripts.js").write_text("""
            for (let lines = 1; lines <= 300; lines++)
                require("vm").runInThisContext(
                    "\\n".repeat(lines) +
                    "(function churn(end) { while (performance.now() < end) " +
                    "globalThis.kept = new Array(3000).fill(0); })",
                    {filename: ["script", lines + 1].join("-")})(performance.now() + 5);""")
        samples = self.record(*RATE, "node", "--max-semi-space-size=1", "scripts.js")
        frames = [frame for sample in samples for frame in programs.interpreted(sample)
                  if frame["symbol"] == "churn"]
        self.assertGreater(len({frame["file"] for frame in frames}), 50)
        for frame in frames:
            self.assertRegex(frame["file"] or "", f"^script-{frame['line'] or '[0-9]+'}$")
        self.assertGreater(sum(bool(frame["line"]) for frame in frames), 0.9 * len(frames))

    def test_a_running_process(self):
        child = self.start(shutil.which("node"), "shop.js", 60)
        self.assert_true(self.record(*RATE, "-p", child.pid, "--duration", "1s"),
                         "größe serve main")
        folded = self.text("export", "--format", "folded", "-o", "-")
        self.assertIn(";main;serve;fibonacci", folded)
        self.assertIn(";SHA512_Update", folded)
