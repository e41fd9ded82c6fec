"""The BPF collector on this machine's kernel, attached only to processes that a test starts."""
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

from e2e import test_record
from record import depths, workload
from support.program import UNSPOOL, symbols

USER_CLOCK = test_record.USER_CLOCK


class Collector(test_record.RecordTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.depths = depths.build(cls.plain.with_name("depths"))

    def collect(self, *arguments, **options):
        summary = self.record(*USER_CLOCK, *arguments, **options)
        if "(with BPF)" not in summary:
            self.unavailable("the BPF collector cannot be used here: " + summary)
        return summary

    def test_deep_stacks_and_those_with_holes_are_whole(self):
        for mode in ("wide", "holes"):
            for where in ((), ("thread",)):
                with self.subTest(mode=mode, where=where):
                    self.collect(self.depths, mode, 80, *where)
                    depths.assert_whole(self, self.samples(), mode)

    def test_a_stack_past_the_limit_is_said_to_be_cut(self):
        self.collect(self.depths, "abyss", 40)
        hot = depths.spinning(self.samples())
        self.assertEqual({sample["end"] for sample in hot}, {"stack-truncated"})
        self.assertEqual(max(depths.path_of(sample).count("abyss") for sample in hot),
                         (4 << 20) // 60000 + 1)
        self.assertIn("4 MiB", self.text("check"))

    def test_a_program_that_an_exec_has_replaced_has_no_stack_and_no_broken_one(self):
        self.collect("true")
        self.record("-e", "cpu-clock", "-F", 5000, "bash", "-c",
                    "for i in {1..400}; do /bin/true; done")
        ends = [sample["end"] for sample in self.samples() if sample["frames"]]
        self.assertGreater(ends.count("no-stack"), 0)
        self.assertLess(ends.count("unmapped"), 0.01 * len(ends))

    def test_its_own_samples_hold_what_the_kernels_do(self):
        """With one event the collector writes the samples, and with two the kernel does."""
        self.collect("true")
        found = []
        for second in ((), ("-e", "alignment-faults")):
            self.record("-e", "page-faults/period=2/", *second, "dd", "if=/dev/zero",
                        "of=/dev/null", "bs=8M", "count=1")
            samples = [s for s in self.samples() if "ksys_read" in symbols(s)]
            self.assertEqual(len({(s["pid"], s["tid"]) for s in samples}), 1)
            paths = Counter((s["period"], s["end"], *symbols(s)) for s in samples)
            found.append(paths.most_common(1)[0][0])
        self.assertEqual(found[0], found[1])
        self.assertEqual(found[0][:2], (2, "root"))

    def test_a_coroutine(self):
        self.collect(self.depths, "coroutine", 50)
        depths.assert_whole(self, self.samples(), "coroutine")

    def test_the_red_zone(self):
        if os.uname().machine != "x86_64":
            self.skipTest("the program that needs it is written for x86-64")
        self.collect(self.depths, "red-zone", 50)
        depths.assert_whole(self, self.samples(), "red-zone")

    def test_check_says_when_it_would_have_helped(self):
        summary = self.record(*USER_CLOCK, "--no-bpf", self.depths, "holes", 50)
        self.assertIn("(without BPF)", summary)
        self.assertIn("BPF collector", self.text("check"))

    def test_a_full_ring_costs_counted_samples_and_no_wrong_stack(self):
        stopped = f"kill -STOP $PPID; {self.depths} wide 150; kill -CONT $PPID"
        self.collect("-m", "2M", "sh", "-c", f"{stopped}; sleep 0.3; {self.depths} wide 80")
        info = self.info()
        self.assertGreater(info["lost"], 50)
        self.assertLess(info["lost"] + info["samples"], 300)
        depths.assert_whole(self, self.samples(), "wide", least=5)

    def test_stack_memory_stays_out_of_the_file(self):
        self.collect(self.plain, "huge", 50)
        self.assert_true_paths(self.samples())
        self.assertNotIn(workload.SECRET, (self.dir / "perf.data").read_bytes())

    def test_a_killed_recorder_leaves_nothing_loaded(self):
        self.collect("true")
        process = self.start_threads()
        recorder = self.start(UNSPOOL, "record", "-q", *USER_CLOCK, "-p", process.pid)
        self.await_size(10000)
        held = "".join(path.read_text() for path in Path(f"/proc/{recorder.pid}/fdinfo").iterdir())
        programs = set(re.findall(r"prog_id:\s*(\d+)", held))
        self.assertTrue(programs and all(map(self.is_loaded, programs)))
        recorder.kill()
        recorder.wait()
        self.await_condition(lambda: not any(map(self.is_loaded, programs)))
        self.assertIsNone(process.poll())

    def is_loaded(self, program):
        return subprocess.run(["bpftool", "prog", "show", "id", program], capture_output=True,
                              env={"PATH": os.environ["PATH"] + ":/usr/sbin"}).returncode == 0


class KernelDumps(test_record.RecordTest):
    """The other tests of `record` use the collector where they may; these keep the rest honest."""

    def test_threads_children_and_recursion(self):
        for arguments in (("family", 50), ("deep", 60, 200)):
            self.record(*USER_CLOCK, "--no-bpf", self.plain, *arguments)
            self.assert_true_paths(self.samples())
        self.assertNotIn("BPF", self.text("info"))
