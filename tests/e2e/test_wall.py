"""`record --wall` on this machine's kernel. Only processes that a test starts are recorded."""
import subprocess
from pathlib import Path

from e2e import test_record
from record import waiting
from record.waiting import blocked_in, longest, passes, time_of


class WallTest(test_record.RecordTest):
    flags = ()

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.waiting = waiting.build(cls.plain.with_name("waiting"))

    def wall(self, *arguments):
        """Returns what the program printed."""
        self.need_sampling("context-switches:k")
        result = self.unspool("record", "--wall", *self.flags, *arguments)
        self.summary = result.stderr.decode()
        if not self.flags and "(with BPF)" not in self.summary:
            self.unavailable("the BPF collector cannot be used here: " + self.summary)
        return result.stdout.decode()

    def start_blocked(self, milliseconds):
        process = self.start(self.waiting, "blocked", milliseconds, stdout=subprocess.PIPE)
        process.stdout.readline()
        tasks = list(Path(f"/proc/{process.pid}/task").iterdir())
        self.await_condition(lambda: all(") S " in (task / "stat").read_text() for task in tasks))
        return process


class EitherWay:
    def test_kinds_and_wakers(self):
        output = self.wall(self.waiting, "blocked", 400)
        waiting.assert_kinds_and_wakers(self, self.samples(), "no wakers" not in self.summary,
                                        interrupts=not self.flags)
        waiting.assert_adds_up(self, self.samples(), output)

    def test_preempted_time(self):
        output = self.wall(self.waiting, "crowded", 150)
        waiting.assert_adds_up(self, self.samples(), output)
        busy = [sample for sample in self.samples() if passes(sample, "busy")]
        self.assertGreater(time_of(s for s in busy if s["state"] == "running"), 240e6)
        self.assertGreater(time_of(s for s in busy if s["state"] == "preempted"), 100e6)

    def test_short_waits_are_sampled_and_long_ones_kept(self):
        output = self.wall("-m", "64M", self.waiting, "exchange", self.exchanges)
        waiting.assert_long_waits_stand_out(self, self.samples(), self.exchanges)
        waiting.assert_adds_up(self, self.samples(), output)

    def test_short_waits_of_two_lengths_get_their_shares(self):
        output = self.wall("-m", "64M", self.waiting, "uneven", 6000)
        waiting.assert_true_shares(self, self.samples(), output)

    def test_threads_that_end_before_a_period_of_waiting(self):
        output = self.wall("-m", "64M", self.waiting, "brief", 3000)
        seen = time_of(sample for sample in self.samples() if passes(sample, "slow_exchange"))
        self.assertAlmostEqual(seen / waiting.exchange_times(output)[1], 1, delta=0.25)
        waiting.assert_not_starved(self, [s for s in self.samples() if s["state"] == "running"],
                                   3000)

    def test_threads_that_are_blocked_throughout(self):
        self.wall("-p", self.start_blocked(600000).pid, "--duration", "800ms")
        samples = self.samples()
        self.assertEqual(len({sample["tid"] for sample in samples}), 3)
        for function, kind in (("await_lock", "lock"), ("nap", "sleep")):
            wait = longest(blocked_in(samples, function))
            self.assertEqual(wait["wait"], kind)
            self.assertAlmostEqual(wait["period"] / time_of(samples), 1 / 3, delta=0.02)
            self.assertGreater(wait["period"], 150e6)


class WithCollector(EitherWay, WallTest):
    exchanges = 20000

    def test_a_wait_that_begins_in_a_flood_and_outlasts_the_recording(self):
        self.wall("true")
        recorder = self.start(test_record.UNSPOOL, "record", "-q", "--wall", "--control", "fd:0",
                              self.waiting, "stuck", 5000, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE)
        pid = next(int(line) for line in recorder.stdout if line.strip().isdigit())
        task = Path(f"/proc/{pid}")
        self.await_condition(lambda: ") S " in (task / "stat").read_text())
        self.command("sleep", 0.1)
        recorder.stdin.write(b"stop\n")
        recorder.stdin.flush()
        self.assertEqual(recorder.wait(60), 0)
        wait = longest(blocked_in(self.samples(), "get_stuck"))
        self.assertEqual((wait["wait"], wait["end"]), ("pipe", "root"))

    def test_a_sample_that_comes_as_its_thread_arrives_ends_the_wait(self):
        output = self.wall("-F", 10000, self.waiting, "exchange", 20000)
        waiting.assert_adds_up(self, self.samples(), output, within=0.01)

    def test_the_waker_of_a_wait_that_began_before_the_recording(self):
        reader = self.start("cat", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        self.await_condition(lambda: "(cat) S" in Path(f"/proc/{reader.pid}/stat").read_text())
        self.wall("-p", reader.pid, "sh", "-c", f"sleep 0.3; echo >/proc/{reader.pid}/fd/0")
        first = min(self.samples(), key=lambda sample: sample["time"])
        self.assertEqual((first["wait"], first["waker"]["comm"]), ("pipe", "sh"))
        self.assertTrue(all(frame["kernel"] for frame in first["waker"]["frames"]),
                        "the memory of a process that is not being recorded stays unread")

    def test_perf_reads_it_and_it_holds_no_stack_memory(self):
        self.need("perf")
        self.wall(self.waiting, "blocked", 50)
        script = self.command("perf", "script", "-F", "event,ip,sym").stdout.decode()
        self.assertRegex(script, r"(?s)waker:.*release_lock.*wall-time:.*await_lock")
        self.assertEqual(self.info()["dumps"], 0)
        self.assertNotIn(b"HOME=", (self.dir / "perf.data").read_bytes())

    def test_a_pause_leaves_its_time_out(self):
        self.wall("--delay", "500-1000", "sleep", 3)
        self.assertTrue(0 < time_of(self.samples()) < 2.5e9)


class WithoutCollector(EitherWay, WallTest):
    flags, exchanges = ("--no-bpf", "--call-graph", "dwarf,2048"), 2000
