"""`unspool diff` on pairs of recordings whose costs are known."""
from xml.etree import ElementTree

from support.shop import SOURCE, ShopTest

BEFORE = {"main parse": 200, "main draw": 400, "main walk": 300, "main jit:old": 100}
AFTER = {"main parse": 600, "main draw": 410, "main walk": 150, "main digit": 40}


class Diff(ShopTest):
    def pair(self, before=BEFORE, after=AFTER, **event):
        self.record(before, "before.data")
        self.compile("void shifts_every_address(void) {}\n" + SOURCE, "shop-2")
        self.record(after, "after.data", **event)

    def changes(self, *flags):
        return [" ".join(row) for row in self.table("diff", "before.data", "after.data", *flags)]

    def gate(self, percent, status, *flags):
        return self.unspool("diff", "before.data", "after.data", "--fail-above", percent, *flags,
                            *self.places, status=status).stderr.decode()

    def test_functions_match_across_a_rebuilt_and_renamed_program(self):
        self.pair()
        self.assertEqual(self.changes(), [
            "1.00 s 1.20 s +200 ms +20.0% [all]",
            "200 ms 600 ms +400 ms +200.0% parse shop-2",
            "300 ms 150 ms -150 ms -50.0% walk shop-2",
            "100 ms 0 -100 ms gone old perf-7.map",
            "0 40.0 ms +40.0 ms new digit shop-2",
            "400 ms 410 ms +10.0 ms +2.5% ~ draw shop-2"])
        self.assertIn("1.00 s 1.20 s +200 ms +20.0% main shop-2", self.changes("--children"))

    def test_clones_are_their_function(self):
        self.pair({"jit:sum.isra.0": 50}, {"jit:sum.constprop.1": 30, "jit:sum.cold": 20})
        self.assertEqual(self.changes()[1:], ["50.0 ms 50.0 ms 0 0.0% ~ sum perf-7.map"])

    def test_periods_count_and_not_samples(self):
        self.pair({"main": 400}, {"main": 100}, period=4_000_000)
        self.assertEqual(self.changes()[0], "400 ms 400 ms 0 0.0% ~ [all]")

    def test_what_a_lower_rate_could_have_missed_is_noise(self):
        self.pair({"main": 100}, {"main": 980, "draw": 20}, period=100_000)
        self.assertIn("0 2.00 ms +2.00 ms new ~ draw shop-2", self.changes())

    def test_the_gate_watches_the_whole_and_each_function(self):
        self.pair()
        self.assertIn("parse grew by 40.0%", self.gate("39.9", 1))
        self.gate("40", 0)
        self.pair({"main parse": 500, "main draw": 500}, {"main parse": 600, "main draw": 600})
        self.assertIn("the whole grew by 20.0%", self.gate("15%", 1))
        self.gate("0", 0, "--normalize")

    def test_the_gate_ignores_noise_and_gains(self):
        self.pair({"main parse": 10, "main draw": 200}, {"main parse": 20, "main draw": 20})
        self.gate("0", 0)

    def test_different_events_are_never_compared(self):
        self.record(BEFORE, "before.data")
        recording = self.begin(name="page-faults", config=2)
        self.save(self.add(recording, AFTER), "after.data")
        self.assertIn("cannot be compared", self.gate("5", 1))
        self.save(self.add(recording, BEFORE, event=recording.event("cpu-clock:u", period=10**6)),
                  "after.data")
        self.assertEqual(self.changes()[0], "1.00 s 1.00 s 0 0.0% ~ [all]")

    def test_an_empty_recording_does_not_pass_the_gate(self):
        self.pair(after={})
        self.assertIn("after.data has no samples", self.gate("5", 1))

    def test_the_picture_is_red_where_slower_and_blue_where_faster(self):
        self.pair()
        self.changes("-o", "diff.svg")
        boxes = ElementTree.parse(self.dir / "diff.svg").findall("{*}g")
        colours = {box[0].text.split()[0]: bytes.fromhex(box[1].get("fill")[1:]) for box in boxes}
        redness = {name: colour[0] - colour[2] for name, colour in colours.items()}
        self.assertGreater(redness["parse"], 50)
        self.assertLess(redness["walk"], -50)
        self.assertLess(abs(redness["draw"]), 15)

    def test_wrong_usage(self):
        self.pair()
        for arguments in (["before.data"], ["-", "-"], ["a", "b", "--fail-above", "much"],
                          ["before.data", "after.data", "-o", "after.data"]):
            self.unspool("diff", *arguments, status=2)
