"""Several recordings, and folders of rotated files, read as one."""
import json

from support import perfdata as p
from support.shop import MILLISECOND, SOURCE, ShopTest

CLOCK_DATA = 29


class Several(ShopTest):
    def counts(self, *arguments):
        lines = self.view("export", "--format", "folded", "--samples", *arguments).splitlines()
        return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}

    def test_two_builds_add_up_by_name_in_every_command(self):
        self.record({"main parse": 20, "main draw": 5}, "a.data")
        self.view("archive", "a.data", "-o", "a.tar.zst")
        self.compile("void shifts_every_address(void) {}\n" + SOURCE)
        self.record({"main parse": 30, "main walk": 7}, "b.data")
        for both in ["-i", "a.tar.zst", "-i", "b.data"], ["a.tar.zst", "b.data"]:
            self.assertEqual(self.counts(*both),
                             {"shop;main;parse": 50, "shop;main;draw": 5, "shop;main;walk": 7})
        self.assertEqual(self.table("report", *both)[0][2:], ["50", "80.65%", "parse", "shop"])
        self.assertEqual(len(self.samples(*both)), 62)
        self.assertEqual(self.view("script", *both).count("cpu-clock:"), 62)
        self.assertEqual(json.loads(self.view("check", "--json", *both))["samples"], 62)
        self.assertEqual(json.loads(self.view("info", "--json", *both))["events"],
                         [{"name": "cpu-clock", "samples": 62, "period_sum": 62 * MILLISECOND}])
        self.assertEqual(self.view("info", *both).count("Recording "), 2)
        self.assertIn("all (62 samples", self.view("flame", "-o", "all.svg", *both)
                      + (self.dir / "all.svg").read_text())
        for command in ["export", "-o", "c.data"], ["archive"], ["flame", "-o", "b.data"]:
            self.unspool(*command, *both, status=2)

    def test_other_events_are_refused_with_the_way_out(self):
        self.record({"main": 3}, "a.data")
        recording = self.add(self.begin(name="page-faults", config=2), {"main": 50})
        self.save(recording, "b.data")
        message = self.unspool("report", "a.data", "b.data", status=1).stderr.decode()
        self.assertIn("a.data samples cpu-clock, and b.data samples page-faults", message)
        self.save(self.add(recording, {"main": 4}, event=recording.event("cpu-clock:u")), "b.data")
        self.assertEqual(self.counts("a.data", "b.data", "--event", "cpu-clock"), {"shop;main": 7})

    def rotate(self, *pieces, **event):
        """Only the first piece tells of the process."""
        (self.dir / "out").mkdir()
        recording = self.begin(**event)
        for n, stacks in enumerate(pieces):
            self.add(recording, stacks)
            last = n == len(pieces) - 1
            self.save(recording, "out/perf.data" + ("" if last else f".20270115120{n}0000"))
            recording.records = []
        (self.dir / "out/notes.txt").write_text("not a recording")
        (self.dir / "out/perf.data.old").write_bytes(p.Recording().to_bytes())
        return recording

    def test_rotated_files_are_one_recording_with_one_clock(self):
        self.rotate({"main parse": 100}, {"main draw": 100}, {"main walk": 101})
        whole = {"shop;main;parse": 100, "shop;main;draw": 100, "shop;main;walk": 101}
        self.assertEqual(self.counts("-i", "out"), whole)
        self.assertEqual(self.counts("-i", "out", "--time", "+90ms,+209ms"),
                         {"shop;main;parse": 10, "shop;main;draw": 100, "shop;main;walk": 10})
        self.assertEqual(self.counts("out", "--time", "50%-60%"), {"shop;main;draw": 30})
        self.view("export", "out", "-o", "joined.data")
        self.assertEqual(self.counts("joined.data"), whole)

    def test_perfs_closing_count_covers_all_pieces(self):
        recording = self.rotate({"main": 5}, {"main": 5}, read_format=p.READ_LOST)
        first = self.add(self.begin(read_format=p.READ_LOST), {"main": 5})
        first.lost(40)
        self.save(first, "out/perf.data.2027011512000000")
        recording.stamped(13, recording.words([40]), time=0)
        self.save(recording, "out/perf.data")
        self.assertEqual(self.counts("out")["shop;[lost samples]"], 40)

    def test_a_cut_piece_is_named_and_the_rest_is_read(self):
        self.rotate({"main parse": 100}, {"main draw": 100}, {"main walk": 100})
        piece = self.dir / "out/perf.data.2027011512010000"
        piece.write_bytes(piece.read_bytes()[:4000])
        result = self.unspool("info", "--json", "out")
        self.assertRegex(result.stderr.decode(), r"\A.*2027011512010000 is cut short.*\n\Z")
        self.assertFalse(json.loads(result.stdout)["complete"])
        self.assertEqual(self.counts("out")["shop;main;walk"], 100)

    def test_time_runs_across_boots_by_the_clock(self):
        for name, stacks, uptime, hour in (("b.data", {"main draw": 100}, 1, 1),
                                           ("a.data", {"main parse": 100}, 500, 0)):
            recording = self.begin()
            recording.time = uptime * 10**9
            recording.features[CLOCK_DATA] = recording.pack(
                "IIQQ", 1, 1, (1_800_000_000 + 3600 * hour) * 10**9, recording.time)
            self.save(self.add(recording, stacks), name)
        for order in ["a.data", "b.data"], ["b.data", "a.data"]:
            self.assertEqual(self.counts(*order, "--time", "+89.5ms,+3600.0195s"),
                             {"shop;main;parse": 10, "shop;main;draw": 20})
            self.assertRegex(self.view("report", "--timeline", *order), r"\+3600s +100 ms.*draw")

    def test_an_empty_folder_is_an_error(self):
        self.assertIn(b"no recordings in it", self.unspool("report", "root", status=1).stderr)
