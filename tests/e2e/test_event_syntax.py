"""perf's flags and event syntax, on this machine's kernel."""
import os
import re
import subprocess
import time

from e2e import test_record
from record import workload
from record.workload import path_of, spinning
from support.program import UNSPOOL

USER_CLOCK = test_record.USER_CLOCK


class Syntax(test_record.RecordTest):
    def touches(self, *arguments):
        return [s for s in self.samples(*arguments) if path_of(s)[:1] == ["touch_pages"]]

    def test_a_group_and_a_period(self):
        self.record("-e", "{cpu-clock,page-faults/period=1/}:u", self.plain, "faults", 300)
        self.assertEqual(len([s for s in self.touches() if "page-faults" in s["event"]]), 300)
        self.need("perf")
        self.assertRegex(self.command("perf", "evlist", "-g").stdout.decode(), r"\{cpu-clock.*,pa")

    def test_data_addresses(self):
        self.record("-d", "--all-user", "-e", "page-faults", "-c", 1, self.plain, "faults", 300)
        self.assertFalse(any(frame["kernel"] for s in self.samples() for frame in s["frames"]))
        addresses = [int(sample["addr"], 16) for sample in self.touches()]
        self.assertEqual(len([address for address in addresses if address and not address % 4096]),
                         300)

    def test_a_breakpoint(self):
        fixed = workload.build(self.dir / "fixed", "-no-pie")
        address = re.search(r"(\w+) [tT] nap\n", self.command("nm", fixed).stdout.decode())[1]
        self.record("-e", f"mem:0x{address}:x", fixed, "naps", 1)
        self.assertEqual([path_of(sample)[:2] for sample in self.samples()],
                         10 * [["nap", "short_naps"]] + [["nap", "long_nap"]])

    def test_another_clock(self):
        before = time.time_ns()
        self.record(*USER_CLOCK, "-k", "realtime", self.plain, "spin", 50)
        self.assert_true_paths(self.samples())
        self.assertTrue(all(before < s["time"] < time.time_ns() for s in self.samples()))

    def test_a_delay(self):
        self.record(*USER_CLOCK, "--delay", 600000, self.plain, "spin", 50)
        self.assertEqual(self.samples(), [])
        self.record(*USER_CLOCK, "--delay", 20, self.plain, "spin", 300)
        self.assert_true_paths(self.samples())

    def test_control(self):
        self.need_sampling()
        for name in ("commands", "answers"):
            os.mkfifo(self.dir / name)
        ask = "ask() { echo $1 >commands; head -c 5 answers >/dev/null; }"
        recorder = self.start(UNSPOOL, "record", *USER_CLOCK, "-D", -1, "--control",
                              "fifo:commands,answers", "sh", "-c",
                              f"{ask}; {self.with_fp} spin 50; ask enable; {self.plain} spin 50; "
                              f"ask disable; {self.with_fp} spin 50", stderr=subprocess.PIPE)
        self.assertEqual(recorder.wait(120), 0)
        self.assert_true_paths(self.samples())
        self.assertEqual({sample["comm"] for sample in spinning(self.samples())}, {"plain"})
        self.assertNotIn("with-fp", {sample["comm"] for sample in self.samples()})
