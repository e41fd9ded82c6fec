"""Past a limit of the reader comes a quick refusal; below them, memory does not follow the file."""
import gzip
import json
import resource
import subprocess

from support import perfdata as p
from support import recordings
from support.program import SANITIZE, ProgramTest

MIB = 1 << 20


class LimitsTest(ProgramTest):
    def capped(self, *arguments, memory, **options):
        """Sanitizers reserve terabytes of addresses, so under them only the time is capped."""
        def cap():
            resource.setrlimit(resource.RLIMIT_CPU, (60 if SANITIZE else 10,) * 2)
            if not SANITIZE:
                resource.setrlimit(resource.RLIMIT_AS, (memory * MIB,) * 2)

        return self.unspool(*arguments, "--jobs", 1, preexec_fn=cap,
                            env={"TMPDIR": str(self.dir)}, **options)

    def assert_refused(self, data, message, memory=200):
        (self.dir / "perf.data").write_bytes(data)
        self.assertIn(message, self.capped("info", memory=memory, status=1).stderr.decode())

    def test_events(self):
        r = p.Recording()
        r.records = [r.framed(64, r.attr(r.event()))] * 65535
        r.write(self.dir / "perf.data", pipe=True)
        info = json.loads(self.capped("info", "--json", memory=200).stdout)
        self.assertEqual(len(info["events"]), 65536)
        self.assert_refused(r.to_bytes(pipe=True) + r.records[0], "more events than the limit")

    def test_event_ids(self):
        r = p.Recording()
        r.records = [r.framed(64, r.attr(r.event()) + r.words([1] * 8000))] * 263
        self.assert_refused(r.to_bytes(pipe=True), "more event ids than the limit")

    def test_ids_in_a_pipe_that_we_write(self):
        r = p.Recording(attr_size=64)
        r.record(64, r.attr(r.event()) + r.words([1] * 8175))
        r.write(self.dir / "perf.data", pipe=True)
        self.capped("export", "--format", "perf", "-o", "copy.data", memory=200)
        refusal = self.capped("export", "--format", "perf", "-o", "-", memory=200, status=1)
        self.assertIn(b"more ids than the pipe format can hold", refusal.stderr)

    def test_a_deferred_chain_is_not_awaited_for_ever(self):
        r = p.Recording()
        r.event(flags=p.SAMPLE_ID_ALL | p.DEFER_CALLCHAIN, user_regs=1, stack=65000)
        for cookie, between in (1, 700), (2, 800):
            r.sample(7, 1, [p.KERNEL, 1, p.USER_DEFERRED, cookie], mode=p.MODE_KERNEL)
            for _ in range(between):
                r.sample(8, 1, regs={}, stack=bytes(8))
            r.deferred_chain(7, cookie, [2, 3])
        r.write(self.dir / "perf.data")
        self.assertEqual([len(sample["frames"]) for sample in self.samples("--pid", 7)], [3, 1])

    def test_header_size(self):
        r = p.Recording()
        r.record(66, r.pack("II", 257 * MIB, 0))
        self.assert_refused(r.to_bytes(pipe=True), "larger header than the limit of 256 MiB")

    def test_files_in_a_directory(self):
        recordings.plain().write(self.dir / "data")
        for number in range(8193):
            (self.dir / f"data.{number}").hardlink_to(self.dir / "data")
        self.assertIn(b"more data files than the limit",
                      self.capped("info", "-i", ".", memory=200, status=1).stderr)

    def test_time_that_always_steps_back(self):
        r = p.Recording()
        r.event(fields=p.TIME)
        r.sample(0, 0, time=2)
        r.sample(0, 0, time=1)
        r.records = [b"".join(r.records) * (2 * MIB + 1)]
        self.assert_refused(r.to_bytes(), "steps back more often than the limit", memory=600)

    def test_decompressed_size(self):
        """A gigabyte of records in 60 KB, compressed whole and inside records."""
        self.need("zstd")
        r = p.Recording()
        start = r.to_bytes(pipe=True)
        frames = recordings.zstd(r.framed(73, bytes(65520)) * 256, "-9") * 64
        message = "decompresses to more than the limit"
        self.assert_refused(recordings.zstd(start) + frames, message)
        for offset in range(0, len(frames), 1000):
            r.record(81, frames[offset:offset + 1000])
        self.assert_refused(r.to_bytes(), message)

    def test_decompression_window(self):
        self.need("zstd")
        data = recordings.zstd(recordings.plain().to_bytes(), "--long=30")
        self.assert_refused(data, "window is larger than the limit of 128 MiB")

    def test_a_file_larger_than_memory_without_rounds_is_sorted(self):
        r = p.Recording()
        r.event(user_regs=recordings.X86_REGS, stack=65000)
        with open(self.dir / "perf.data", "wb") as file:
            file.write(r.to_bytes(pipe=True))
            for cpu in range(4):
                for time in range(1 + cpu, 4001, 4):
                    r.sample(7, 1, regs={}, stack=bytes(8), time=time)
                    file.write(r.records.pop())
        arguments = "export", "--format", "jsonl", "-o", "-", "-i"
        with subprocess.Popen(["cat", self.dir / "perf.data"], stdout=subprocess.PIPE) as cat:
            piped = self.capped(*arguments, "-", memory=230, stdin=cat.stdout)
        for result in piped, self.capped(*arguments, "perf.data", memory=230):
            self.assertEqual([json.loads(line)["time"] for line in result.stdout.splitlines()],
                             list(range(1, 4001)))

    def test_a_temporary_file_that_cannot_be_made(self):
        (self.dir / "perf.data").write_bytes(gzip.compress(recordings.plain().to_bytes()))
        self.assertRegex(self.unspool("info", env={"TMPDIR": "gone"}, status=1).stderr.decode(),
                         "needs a temporary file.*gone.*No such file")
