"""The comparisons with perf, run against Debian testing's, and what only that perf records."""
import os
import re
import shlex
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

from e2e import test_export_perf, test_record, test_rotation, test_script, test_tracepoints
from support.program import UNSPOOL
from support.testing import CurrentTest, on_host, testing_root


class TodaysPerf(CurrentTest):
    """Makes it the `perf` on the path."""

    def setUp(self):
        super().setUp()
        wrapper = Path(tempfile.mkdtemp(prefix="unspool-perf-")) / "perf"
        self.addCleanup(shutil.rmtree, wrapper.parent)
        perf = shlex.join(map(str, on_host(testing_root("linux-perf"), "usr/bin/perf")))
        wrapper.write_text(f'#!/bin/sh\nexec {perf} "$@"\n')
        wrapper.chmod(0o755)
        self.enterContext(mock.patch.dict(os.environ,
                                          PATH=f"{wrapper.parent}:{os.environ['PATH']}"))


class Script(TodaysPerf, test_script.LikePerf):
    pass


class Tracepoints(TodaysPerf, test_tracepoints.LikePerf):
    pass


class ReadsOurCopies(TodaysPerf, test_export_perf.ExportPerf):
    pass


class ReadsOurRecordings(TodaysPerf, test_rotation.RotationTest):
    test_stacks = test_record.Files.test_perf_shows_the_same_stacks
    test_rotated_files = test_rotation.Rotation.test_perf_names_the_stacks_of_a_later_file

    def test_the_file_of_a_killed_recorder(self):
        self.need_sampling()
        process = self.start_threads()
        recorder = self.start(UNSPOOL, "record", "-q", *test_record.USER_CLOCK, "-p", process.pid)
        self.await_size(30000)
        recorder.kill()
        recorder.wait()
        process.kill()
        times = self.command("perf", "script", "-F", "time").stdout.split()
        self.assertGreater(len(times), 10)
        self.assertLessEqual(len(times), len(self.samples()))


class ItsRecordings(TodaysPerf, test_script.PerfTest):
    def test_ordinary_ones_read_without_a_warning(self):
        for flags in [], ["-z", "-e", "cpu-clock:u", "--call-graph", "dwarf"]:
            self.record(*flags)
            for command in ["report"], ["script"], ["export", "-o", "copy.data"]:
                result = self.unspool(*command)
                self.assertNotIn(b"warning", result.stderr)
            self.assertIn("place_queens", self.text("report", "copy.data"))
            headers = [re.findall(r"# (?:e_machine|cacheline).*", self.command(
                "perf", "report", "--header-only", "-i", name).stdout.decode())
                for name in ("perf.data", "copy.data")]
            self.assertTrue(headers[0])
            self.assertEqual(*headers)

    def test_a_member_of_a_group_has_the_costs_that_perf_gives_it(self):
        self.record("-e", "{cpu-clock:u,page-faults:u}:S")
        theirs = Counter()
        text = self.command("perf", "script", "-F", "period,event,ip").stdout.decode()
        for period, address in re.findall(r"(\d+) +page-faults\S* +(\w+)", text):
            theirs["0x" + address] += int(period)
        ours = Counter()
        for sample in self.samples("--event", "page-faults"):
            ours[sample["frames"][0]["ip"]] += sample["period"]
        self.assertGreater(theirs.total(), 100)
        self.assertEqual(ours, theirs)
