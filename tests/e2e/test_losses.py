"""Samples that the kernel dropped or did not take are in every total, once."""
import gzip
import json

from support import perfdata as p
from support.shop import MILLISECOND, ShopTest

THROTTLE, UNTHROTTLE, LOST_SAMPLES = 5, 6, 13


class Losses(ShopTest):
    def folded(self, *flags):
        lines = self.view("export", "--format", "folded", *flags).splitlines()
        return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}

    def lost(self, *flags):
        return sum(weight for stack, weight in self.folded(*flags).items()
                   if stack.endswith(";[lost samples]")) / MILLISECOND

    def stalled(self, **options):
        """400 ms of samples, 1200 ms lost, and 400 ms more."""
        recording = self.add(self.begin(**options), {"main parse": 400})
        recording.time += 1200 * MILLISECOND
        recording.lost(1200)
        return self.add(recording, {"main parse": 400})

    def test_every_view_has_them(self):
        self.save(self.stalled())
        self.assertEqual(self.folded(), {"shop;main;parse": 800 * MILLISECOND,
                                         "shop;[lost samples]": 1200 * MILLISECOND})
        for own in [], ["--own"]:
            self.assertEqual(self.table("report", *own)[0],
                             ["60.00%", "1.20 s", "1,200", "60.00%", "[lost", "samples]"])
        self.view("flame", "-o", "flame.svg")
        self.assertIn("[lost samples] (1,200 samples", (self.dir / "flame.svg").read_text())
        self.view("export", "-o", "profile.pb.gz")
        self.assertIn(b"[lost samples]", gzip.decompress((self.dir / "profile.pb.gz").read_bytes()))
        self.assertEqual(len(self.samples()), 800)

    def test_they_follow_the_filters(self):
        recording = self.stalled(pids=(7, 20))
        self.save(self.add(recording, {"main draw": 200}, pid=20))
        self.assertEqual(self.lost("--time", ",+0.3s"), 0)
        self.assertAlmostEqual(self.lost("--time", "+0.5s,+1s"), 500, delta=1)
        self.assertEqual(self.lost("--pid", "20"), 240)
        self.assertEqual(self.lost("--pid", "99"), 0)

    def test_an_events_own_count_is_not_added_to_the_lost_records(self):
        recording = self.stalled(read_format=p.READ_LOST)
        recording.stamped(LOST_SAMPLES, recording.words([1250]), time=0)
        self.save(recording)
        self.assertEqual(self.lost(), 1250)

    def test_timer_overruns_count_once(self):
        """A late timer's sample weighs three periods, and the kernel counts two of them as lost."""
        for closing, recorder, lost in ((200, None, 0), (260, None, 60), (200, "unspool 0.1.0", 0),
                                        (260, "unspool 0.1.0", 60)):
            with self.subTest(closing=closing, recorder=recorder):
                recording = self.begin(read_format=p.READ_ID if recorder else p.READ_LOST)
                self.add(recording, {"main parse": 100}, period=3 * MILLISECOND)
                if recorder:
                    recording.features[5] = recording.string(recorder)
                    recording.lost(closing)
                else:
                    recording.stamped(LOST_SAMPLES, recording.words([closing]), time=0)
                self.save(recording)
                self.assertEqual(sum(self.folded().values()), (300 + lost) * MILLISECOND)
                self.assertEqual(json.loads(self.text("info", "--json"))["lost"], lost)

    def throttle(self, recording, pause, pid=7):
        for kind, wait in (THROTTLE, 0), (UNTHROTTLE, pause * MILLISECOND):
            recording.time += wait - 1000
            recording.stamped(kind, recording.words([recording.time, 100, 100]), pid=pid)

    def test_throttled_time_counts_but_not_a_sleep_within_it(self):
        recording = self.begin(pids=(7, 20))
        for pause in 3, 3, 3, 900:
            self.throttle(self.add(recording, {"main parse": 1}), pause)
        self.save(self.add(recording, {"main draw": 5}, pid=20))
        self.assertEqual((self.lost(), self.lost("--pid", "7"), self.lost("--pid", "20")),
                         (12, 12, 0))
        self.assertIn("throttled sampling for 12.0 ms", self.view("check"))

    def test_a_throttled_counter_goes_on_at_its_rate(self):
        recording = self.begin(name="cycles", type=0, period=3 * MILLISECOND)
        self.throttle(recording, 0)
        for _ in range(4):
            self.throttle(self.add(recording, {"main parse": 2}), 2)
        self.save(recording)
        self.assertEqual(self.lost(), 4 * 2 * 3)

    def test_a_cut_recording_says_so_in_every_view(self):
        self.record()
        data = (self.dir / "perf.data").read_bytes()
        (self.dir / "perf.data").write_bytes(data[:len(data) // 2])
        for command in (["report"], ["flame", "-o", "out.svg"], ["export", "-o", "out.folded"],
                        ["export", "-o", "out.json"], ["export", "-o", "out.pftrace"],
                        ["export", "-o", "out.pb.gz"]):
            with self.subTest(command):
                output = self.unspool(*command).stdout or (self.dir / command[-1]).read_bytes()
                output = gzip.decompress(output) if command[-1].endswith(".gz") else output
                self.assertIn(b"[incomplete: the recording is cut short]", output)
