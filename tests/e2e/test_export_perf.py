"""`export --format perf`: the same stacks, without the dumps."""
import json

from record.workload import perf_stacks
from support import perfdata
from support.perfdata import GUEST_KERNEL, HV, KERNEL, USER, Recording
from support.program import symbols
from support.toy import PID, ToyTest

WHOLE = ["leaf", "middle", "left", "main", "_start"]


class ExportPerf(ToyTest):
    def export(self, recording, *flags, **how):
        """Returns the samples of the copy, which must equal the original's."""
        recording.write(self.dir / "perf.data", **how)
        self.unspool("export", "--format", "perf", "-o", "copy", *flags)
        copied = self.samples("-i", "copy")
        self.assertEqual(copied, self.samples())
        return copied

    def dumps(self):
        recording = self.recording(dump=8192)
        for _ in range(100):
            self.dump(recording, WHOLE)
            self.dump(recording, ["leaf"] * 6 + WHOLE)
        return recording

    def test_dumps_become_chains_in_a_tenth_of_the_room(self):
        samples = self.export(self.dumps())
        self.assertEqual([(symbols(s)[-1], s["frames"][1]["via"], s["end"]) for s in samples[:2]],
                         [("_start", "cfi", "root"), ("left", "cfi", "stack-truncated")])
        copy = (self.dir / "copy").stat()
        self.assertLess(copy.st_size * 10, (self.dir / "perf.data").stat().st_size)
        self.assertEqual(copy.st_mode & 0o777, 0o600)

    def test_perf_reads_the_copy_from_a_file_and_from_a_pipe(self):
        self.need("perf")
        expected = [symbols(sample) for sample in self.export(self.dumps())]
        piped = self.unspool("export", "--format", "perf").stdout
        for source in ("copy", "-"):
            text = self.command("perf", "script", "-F", "tid,ip,sym", "-i", source, input=piped)
            self.assertEqual(perf_stacks(text.stdout.decode()), expected)

    def test_a_copy_of_a_copy_is_the_same(self):
        expected = self.export(self.dumps(), pipe=True)
        self.unspool("export", "--format", "perf", "-i", "copy", "-o", "again")
        self.assertEqual(self.samples("-i", "again"), expected)

    def test_guesses_are_not_stored(self):
        recording = self.recording(dump=4096)
        for path in [WHOLE[1:]] * 20 + [["leaf"] + WHOLE]:
            self.dump(recording, path)
        self.export(recording, "--stitch")
        self.assertIn("stitched", json.dumps(self.samples("--stitch")))

    def test_a_dump_without_a_chain_field_gains_one(self):
        recording = self.recording(dump=8192, fields=perfdata.BASIC)
        self.dump(recording, WHOLE)
        self.assertEqual(symbols(self.export(recording)[0]), WHOLE)

    def test_foreign_chains_and_registers_in_either_byte_order(self):
        for arch in ("ppc64", "ppc64le", "s390x", "aarch64", "armv7l"):
            with self.subTest(arch):
                recording = Recording(arch)
                recording.event(intr_regs=0b111)
                flat = recording.event("page-faults", perfdata.BASIC, config=2, user_regs=0b11)
                recording.mmap(PID, 0x1000, 0x1000, "/missing")
                user = [USER, 0x1100, 0x1200, 0x1300]
                for mode, chain in ((perfdata.MODE_USER, user),
                                    (perfdata.MODE_KERNEL, [KERNEL, 0xc0001000, 0, 0xc0002000]),
                                    (perfdata.MODE_KERNEL, []),
                                    (perfdata.MODE_HV, [HV, 0x40, KERNEL, 0xc0001000, *user]),
                                    (perfdata.MODE_GUEST_KERNEL, [GUEST_KERNEL, 0x50, 0x60])):
                    recording.sample(PID, chain[1] if chain else 0xc0003000, chain, mode=mode,
                                     intr_regs={1: 0x1234})
                recording.sample(PID, 0x1100, event=flat, regs={0: 5})
                self.assertEqual(len(self.export(recording)), 6)
                self.assertEqual(self.samples("--regs", "-i", "copy"), self.samples("--regs"))

    def test_a_failure_leaves_no_file(self):
        self.dumps().write(self.dir / "perf.data")
        self.unspool("export", "--format", "perf", "--event", "absent", "-o", "copy", status=None)
        self.assertFalse((self.dir / "copy").exists())
