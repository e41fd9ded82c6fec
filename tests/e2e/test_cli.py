"""The command line: help, usage errors, filters, and output files."""
import os
import re
import subprocess

from support.perfdata import USER, Recording
from support.program import UNSPOOL, ProgramTest

COMMANDS = """agent annotate archive cache check diff export flame info record report script
              selftest top""".split()


class CommandLine(ProgramTest):
    def setUp(self):
        super().setUp()
        self.r = Recording()
        self.r.event("cpu-clock:u")
        faults = self.r.event("page-faults")
        self.r.comm(1, "one")
        self.r.comm(2, "two")
        self.r.sample(1, 0x10, chain=[USER, 0x10], time=2_000_000_001, period=3)
        self.r.sample(2, 0x20, chain=[USER, 0x20], time=3_000_000_000, period=5)
        self.r.sample(2, 0x30, chain=[USER, 0x30], time=4_500_000_000, tid=9, event=faults)
        self.r.write(self.dir / "perf.data")

    def test_every_command_has_help_with_an_example(self):
        self.assertEqual(re.findall(r"^  (\w+)  +[A-Z]", self.text("--help"), re.M), COMMANDS)
        for name in COMMANDS:
            self.assertRegex(self.text(name, "--help"), rf"Example:\n(.*\n)*  .*unspool {name}")
        self.assertRegex(self.text("--version"), r"^unspool \d+\.\d+\.\d+\n$")

    def test_wrong_usage_is_named_and_gives_status_2(self):
        for arguments, message in [
                (["flamme"], "no command 'flamme'"), (["script", "--nope"], "no option --nope"),
                (["script", "-i"], "--input needs a value"), (["selftest", "x"], "is not expected"),
                (["script", "--jobs", "0"], "from 1 to"), (["export"], "--format"),
                (["script", "-F", "+colour"], "no field 'colour'"),
                (["script", "--pid", "1,x"], "list of process ids"),
                (["script", "--time", "5,4"], "time range"),
                (["script", "--event", "cycles"], "it has cpu-clock:u, page-faults"),
                (["export", "--format", "jsonl", "-o", "./perf.data"], "would destroy")]:
            with self.subTest(arguments):
                self.assertIn(message, self.unspool(*arguments, status=2).stderr.decode())

    def test_filters(self):
        for flags, expected in [
                (["--pid", "2"], [0x20, 0x30]), (["--tid", "1,9"], [0x10, 0x30]),
                (["--comms", "on,two"], [0x20]), (["--event", "cpu-clock"], [0x10, 0x20]),
                (["--time", "2.000000002,"], [0x20, 0x30]), (["--time", ",2.000000001"], [0x10]),
                (["--time", "3,4.5", "--event", "page-faults"], [0x30])]:
            with self.subTest(flags):
                self.assertEqual([int(s["frames"][0]["ip"], 16) for s in self.samples(*flags)],
                                 expected)
        self.assertIn(b"no samples that pass", self.unspool("script", "--pid", "3").stderr)

    def test_a_view_shows_one_event_and_names_the_others(self):
        result = self.unspool("export", "--format", "folded")
        self.assertEqual(sorted((line.split(b";")[0], line.split()[-1])
                                for line in result.stdout.splitlines()),
                         [(b"one", b"3"), (b"two", b"5")])
        self.assertIn(b"page-faults", result.stderr)

    def test_a_failed_run_leaves_the_old_output_and_nothing_else(self):
        (self.dir / "out").write_text("old")
        self.unspool("export", "--format", "jsonl", "--event", "none", "-o", "out", status=2)
        self.assertEqual((self.dir / "out").read_text(), "old")
        self.assertEqual(sorted(os.listdir(self.dir)), ["out", "perf.data"])

    def test_output_goes_through_a_link_and_keeps_its_mode(self):
        (self.dir / "target").touch(0o600)
        (self.dir / "link").symlink_to("target")
        self.unspool("script", "-o", "link")
        self.assertEqual((self.dir / "target").read_text(), self.text("script"))
        self.assertEqual((self.dir / "target").stat().st_mode & 0o777, 0o600)

    def test_a_full_disk_is_an_error(self):
        result = self.unspool("script", "-o", "/dev/full", status=1)
        self.assertIn(b"cannot write /dev/full: No space left", result.stderr)

    def test_a_closed_pipe_ends_quietly(self):
        reader, writer = os.pipe()
        os.close(reader)
        result = subprocess.run([UNSPOOL, "script"], cwd=self.dir, stdout=writer,
                                stderr=subprocess.PIPE)
        os.close(writer)
        self.assertEqual((result.returncode, result.stderr), (0, b""))

    def test_a_damaged_sample_is_named_by_its_offset(self):
        sample = self.r.records.pop()
        self.r.record(9, sample[8:-8], misc=2)
        self.r.write(self.dir / "perf.data")
        self.assertRegex(self.unspool("script", status=None).stderr.decode(),
                         r"perf.data: .*damaged.* offset \d+")
