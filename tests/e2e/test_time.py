"""--time in all its spellings, and what it does to waits."""
import json

from support import perfdata as p
from support.program import ProgramTest

MS = 10**6
START = 5000 * MS
NOON = 1_800_014_400  # 2027-01-15 12:00:00 UTC


def steady(start=START, dated=True):
    """A sample every 10 ms for a second, whose period is its number plus one."""
    r = p.Recording()
    if dated:
        r.features[29] = r.pack("IIQQ", 1, 1, NOON * 10**9 - 1, START)
    r.comm(7, "app")
    for n in range(101):
        r.sample(7, 0x100, time=start + 10 * MS * n, period=n + 1)
    return r


class Ranges(ProgramTest):
    def numbers(self, time, **options):
        return [s["period"] - 1 for s in self.samples("--time", time, **options)]

    def test_each_spelling(self):
        steady().write(self.dir / "perf.data")
        for time, *ranges in (
                ("5.1,5.3", (10, 30)), ("+0.1s,+0.3s", (10, 30)), ("+100ms,+.3", (10, 30)),
                (",+20ms", (0, 2)), ("+0.98s,", (98, 100)), ("-30ms,-10ms", (97, 99)),
                ("10%-30%", (10, 29)), ("10%,30%", (10, 29)), ("10%/2", (10, 19)),
                ("10%", (0, 9)), ("90%-100%", (90, 100)), ("10%/1,10%/3", (0, 9), (20, 29)),
                ("0%-10%,5%-20%", (0, 19)), ("5.5,5.52 5.1,5.11", (10, 11), (50, 52)),
                ("12:00:00.095,12:00:00.205", (10, 20)), ("11:59,12:00:00.015", (0, 1)),
                ("2027-01-15T12:00:00.985,", (99, 100))):
            with self.subTest(time):
                self.assertEqual(self.numbers(time, env={"TZ": "UTC"}),
                                 [n for first, last in ranges for n in range(first, last + 1)])
        self.assertEqual(self.numbers("13:00:00.985,13:01", env={"TZ": "CET-1"}), [99, 100])

    def test_what_cannot_be_placed_is_refused(self):
        data = steady(dated=False).to_bytes(pipe=True)
        (self.dir / "perf.data").write_bytes(data)
        for time, cause in (("12:00,12:01", "-k mono"), ("+2s,+1s", "not a time range"),
                            ("110%", "not a time range"), ("10%/11", "not a time range"),
                            ("+1 day", "not a time range"), ("1,2,3", "not a time range")):
            with self.subTest(time):
                result = self.unspool("report", "--time", time, status=2)
                self.assertIn(cause, result.stderr.decode())
        late = self.samples("-i", "-", "--time", "+0.98s,", input=data)
        self.assertEqual([s["period"] for s in late], [99, 100, 101])
        result = self.unspool("report", "-i", "-", "--time", "10%", input=data, status=2)
        self.assertIn(b"save it to a file", result.stderr)

    def test_waits_are_cut_to_the_range(self):
        r = p.Recording()
        r.event("offcpu-time", config=3, period=1)
        r.comm(7, "app")
        r.sample(7, 0x100, chain=[p.USER, 0x100], time=START + 1000 * MS, period=1000 * MS)
        r.write(self.dir / "perf.data")
        for time, waited in (("5.2,5.5", 300), ("5.9,7", 100), ("+0.25s,+0.5s", 250), ("6,7", 0),
                             ("4,5.1 5.8,", 300), ("4,7", 1000)):
            with self.subTest(time):
                info = json.loads(self.text("info", "--json", "--time", time))
                self.assertEqual(info["period_sum"], waited * MS)
                folded = self.text("export", "--format", "folded", "--time", time)
                self.assertEqual(sum(map(int, folded.split()[-1:])), waited * MS)

    def test_a_cut_file_of_ours_keeps_its_events_and_stays_cut(self):
        r = steady()
        r.events[0].name = "offcpu-time"
        r.write(self.dir / "perf.data")
        self.unspool("export", "--format", "perf", "-o", "whole.data")
        whole = (self.dir / "whole.data").read_bytes()
        (self.dir / "cut.data").write_bytes(whole[:len(whole) // 2])
        self.unspool("export", "--format", "perf", "-i", "cut.data", "-o", "copy.data")
        piped = self.unspool("export", "--format", "perf", "-i", "cut.data").stdout
        for name in "cut.data", "copy.data", "-":
            result = self.unspool("info", "--json", "-i", name, input=piped)
            info = json.loads(result.stdout)
            self.assertEqual((info["events"][0]["name"], info["arch"], info["complete"]),
                             ("offcpu-time", "x86_64", False))
            self.assertIn(b"cut short", result.stderr)
