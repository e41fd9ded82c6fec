"""`report --timeline`: the cost as time passes, and its spikes."""
import random
import re

from support.shop import MILLISECOND, ShopTest


class Timeline(ShopTest):
    def minute(self, spike=None):
        """A busy thread at 200 Hz, whose work is random but for 200 ms from second 41.3."""
        chance, recording = random.Random(1), self.begin(period=5 * MILLISECOND)
        start = recording.time
        for n in range(12000):
            usual = chance.choice(["main parse", "main parse_call digit", "main draw"])
            stack = chance.choice(spike) if spike and 8260 <= n < 8300 else usual
            self.add(recording, {stack: 1}, time=start + 5 * MILLISECOND * n)
        self.save(recording)

    def test_a_spike_is_found_though_the_total_is_flat_and_its_callees_are_common(self):
        self.minute(["main walk digit", "main walk parse", "main walk draw"])
        text = self.view("report", "--timeline")
        self.assertEqual(len(re.findall(r"^ +\+\d+s +2.00 s  #{20}", text, re.M)), 30)
        spike, = text.split("Spike (for --time)")[1].splitlines()[1:]
        self.assertEqual(spike.split(), ["+41.300s,+41.495s", "200", "ms", "0", "walk"])
        self.assertIn("walk: total 100.00%",
                      self.view("report", "--time", spike.split()[0], "--callees", "walk"))
        closer = self.table("report", "--sort", "time", "--time", "+41s,+41.999s",
                            "--time-quantum", "500ms")
        self.assertEqual([row[:2] for row in closer[:2]],
                         [["+41.0s", "500 ms"], ["+41.5s", "500 ms"]])

    def test_chance_makes_no_spike(self):
        self.minute()
        self.assertIn("No spikes.", self.view("report", "--timeline"))

    def test_a_wait_is_spread_over_its_rows(self):
        recording = self.begin(name="offcpu-time", config=3, period=1)
        self.save(self.add(recording, {"main draw": 1}, period=250 * MILLISECOND))
        self.assertEqual([row[:2] for row in self.table("report", "--time-quantum", "100ms")[:3]],
                         [["+0.0s", "100 ms"], ["+0.1s", "100 ms"], ["+0.2s", "50.0 ms"]])

    def test_info_tells_the_time_of_day(self):
        recording = self.begin()
        recording.features[29] = recording.pack("IIQQ", 1, 1, 1_800_014_400 * 10**9, recording.time)
        self.save(self.add(recording, {"main": 250}))
        self.assertRegex(self.text("info", env={"TZ": "CET-1"}),
                         r"Started +2027-01-15 13:00:00.001 CET\nEnded +\S+ 13:00:00.250 CET")
