"""`unspool diff` on pairs of recordings whose costs are known."""
import shutil
from xml.etree import ElementTree

from support.browser import shared_browser
from support.shop import SOURCE, TOOLS, ShopTest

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

    def test_the_gate_passes_work_that_only_changed_its_name(self):
        steady = {"main draw": 300}
        for before, after, failure in (
                ({"main parse": 300}, {"main walk": 330}, None),
                ({"main parse_call digit": 300}, {"main parse": 310}, None),
                ({"main parse": 310}, {"main parse_call digit": 300}, None),
                ({"main parse": 300, "main draw": 600}, {"main walk": 600}, "walk grew by 33.3%"),
                ({"main parse": 300}, {"main draw walk": 300}, "walk grew by 50.0%")):
            with self.subTest(before=before, after=after):
                self.record(steady | before, "before.data")
                self.record(steady | after, "after.data")
                self.assertIn(failure or "", self.gate("1", 1 if failure else 0))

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

    def test_a_gate_on_the_whole_lets_work_move(self):
        self.pair({"main parse": 900, "main draw": 100}, {"main parse": 100, "main draw": 900})
        arguments = "diff", "before.data", "after.data", *self.places, "--fail-total-above"
        self.unspool(*arguments, "5")
        self.pair()
        self.assertIn(b"the whole grew by 20.0%", self.unspool(*arguments, "5", status=1).stderr)
        self.unspool(*arguments, "5", "--normalize", status=2)

    def test_a_cut_file_does_not_pass_the_gate(self):
        self.pair()
        data = (self.dir / "after.data").read_bytes()
        (self.dir / "after.data").write_bytes(data[:len(data) // 3])
        self.assertIn("cannot judge: after.data is cut short", self.gate("5", 1))
        self.assertIn("[incomplete", self.view("diff", "before.data", "after.data", "-o", "a.svg"))
        self.assertIn("[incomplete", (self.dir / "a.svg").read_text())

    def test_lost_samples_count_in_the_whole_and_stop_the_gate_on_functions(self):
        self.record({"main parse": 1000}, "before.data")
        for lost, status in (1060, 1), (560, 0):
            recording = self.add(self.begin(), {"main parse": 440})
            recording.lost(lost)
            self.save(recording, "after.data")
            self.assertIn("of after.data is lost samples", self.gate("5", 1))
            self.unspool("diff", "before.data", "after.data", "--fail-total-above", "5",
                         status=status)

    def test_what_is_measured_exactly_has_no_sampling_noise(self):
        for event, before, after in (({"name": "offcpu-time"}, 10**8, 24 * 10**7),
                                     ({"name": "page-faults"}, 1, 2)):
            for name, weight in ("before.data", before), ("after.data", after):
                recording = self.begin(config=2, period=1, **event)
                self.save(self.add(recording, {"main parse": 3}, period=weight), name)
            self.assertRegex(self.gate("10", 1), "parse.* grew by 1")

    def test_a_pid_in_a_name_is_no_change(self):
        for name, pid in ("before.data", 8), ("after.data", 9):
            self.save(self.add(self.begin(pids=[pid]), {"main jit:any": 500}, pid=pid), name)
        self.gate("1", 0)
        self.assertRegex(self.changes()[1], r"^500 ms 500 ms 0 0.0% ~ \[generated code]")

    def test_debug_information_on_one_side_is_no_change(self):
        work = {"main copy": 500, "main parse": 100}
        self.pair(work, work)
        self.command(TOOLS + "objcopy", "--strip-debug", "root/shop")
        self.gate("1", 0)
        self.assertEqual(self.changes()[1:], ["600 ms 600 ms 0 0.0% ~ parse shop-2"])

    def test_programs_without_symbols_match_under_other_names(self):
        work = {"main parse": 500}
        self.pair(work, work)
        for program in "root/shop", "root/shop-2":
            self.command(TOOLS + "objcopy", "--strip-all", program)
        self.gate("1", 0)
        self.assertEqual(self.changes("-o", "diff.svg")[1:],
                         ["500 ms 500 ms 0 0.0% ~ [shop-2] shop-2"])
        self.assertNotIn("new", (self.dir / "diff.svg").read_text())

    def runs(self, folder, *costs):
        """Exact counts, so that the runs' spread is the only noise."""
        (self.dir / folder).mkdir(exist_ok=True)
        for n, cost in enumerate(costs):
            recording = self.begin(name="page-faults", config=2, period=1)
            self.save(self.add(recording, {"main parse": 1}, period=cost), f"{folder}/{n}.data")
        return [f"{folder}/{n}.data" for n in range(len(costs))]

    def test_several_runs_are_judged_by_their_spread(self):
        before = self.runs("old", 1000, 1200, 900, 1100, 800)
        after = self.runs("new", 1300, 900, 1200, 1000, 1100)
        gate = "--fail-above", "5", *self.places
        self.unspool("diff", before[0], after[0], *gate, status=1)
        result = self.unspool("diff", *before, "vs", *after, *gate)
        self.assertIn(b"grew by 10.0% of the whole, which is above 5% but within", result.stderr)
        self.assertRegex(result.stdout.decode(), r"1.00 k +1.10 k +\+100 +\+10.0% ~ \[all]")
        page = shared_browser(self)
        for costs, status in ((1300, 900, 1200, 1000, 1100), 0), ((1700, 1300, 1600, 1400), 1):
            shutil.rmtree(self.dir / "new")
            self.runs("new", *costs)
            self.unspool("diff", "old", "new", *gate, "-o", f"{status}.html", status=status)
            page.open(self.dir / f"{status}.html")
            self.assertEqual("within noise" in page.text("#summary"), not status)
            self.assertIn("+50.0%" if status else "+10.0%", page.text("#summary"))

    def test_wrong_usage(self):
        self.pair()
        for arguments in (["before.data"], ["-", "-"], ["a", "b", "--fail-above", "much"],
                          ["before.data", "after.data", "-o", "after.data"],
                          ["before.data", "after.data", "-o", "diff.png"], ["a", "b", "vs"]):
            self.unspool("diff", *arguments, status=2)
