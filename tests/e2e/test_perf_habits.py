"""What perf's users type."""
import re
from collections import Counter

from support.shop import USUAL, ShopTest


class Habits(ShopTest):
    def setUp(self):
        super().setUp()
        recording = self.add(self.begin(pids=(7, 20, 21)), USUAL)
        recording.comm(20, "other")
        self.add(recording, {"main draw": 11}, pid=20, cpu=1)
        self.save(self.add(recording, {"main": 2}, pid=21, cpu=1))

    def test_flags_that_change_nothing(self):
        plain = self.view("report")
        for words in ("perf.data", "--stdio", "-n --no-children -f", "--children --no-children",
                      "-g none --stdio perf.data", "-gnone", "--call-graph=none", "-j 2",
                      "--force --inline --demangle -i perf.data"):
            self.assertEqual(self.view("report", *words.split()), plain, words)
        tree = self.view("report", "--tree")
        self.assertEqual(self.view("report", "-g", "graph,0.5,caller"), tree)
        self.assertEqual(self.view("report", "-g", "--stdio"), tree)
        self.assertIn("# hostname : host\n", self.view("report", "--header"))

    def test_several_sort_keys(self):
        rows = [row[2:] for row in self.table("report", "--sort", "comm,dso")]
        self.assertEqual(rows, [["86", "90.27%", "shop", "shop"], ["11", "9.73%", "other", "shop"],
                                ["9", "7.96%", "shop", "perf-7.map"],
                                ["7", "6.19%", "shop", "[kernel.kallsyms]"]])
        rows = [row[2:] for row in self.table("report", "--sort", "pid,dso,symbol")]
        self.assertIn(["11", "9.73%", "20:other", "shop", "draw"], rows)
        self.assertIn(["0", "14.16%", "7:shop", "shop", "draw"], rows)
        self.assertEqual([row[2:] for row in self.table("report", "--sort", "cpu")],
                         [["100", "0"], ["13", "1"]])
        self.assertIn(b"has a field 'size'", self.unspool("report", "-s", "size", status=2).stderr)

    def test_dsos_and_symbols_choose_rows_and_keep_their_shares(self):
        everything = self.table("report")
        self.assertEqual(self.table("report", "--symbols", "main,digit"),
                         [row for row in everything if row[4] in ("main", "digit")])
        self.assertEqual(self.table("report", "--dsos", "[kernel.kallsyms]"),
                         [row for row in everything if row[4] == "sys_write"])
        self.assertEqual([row[2:] for row in self.table("report", "-d", "shop", "-s", "comm")],
                         [["86", "shop"], ["11", "other"]])
        self.assertEqual(self.view("script", "-S", "digit").count("cpu-clock:"), 45)
        self.assertEqual(self.view("script", "--dsos", "perf-7.map").count("cpu-clock:"), 9)

    def test_cpus_and_relative_times(self):
        for flags, count in ((["-C", "1"], 13), (["-C", "0,1"], 113), (["--cpu", "1-3"], 13),
                             (["-C", "0-1", "--filter", "cpu != 1"], 100)):
            self.assertEqual(self.view("script", *flags).count("cpu-clock:"), count, flags)
        self.assertIn("in 13 samples", self.view("report", "-C", "1", "-s", "overhead,sym"))
        self.unspool("report", "-C", "1-", status=2)
        self.assertEqual(self.view("script", "--reltime", "-F", "time").split()[:2],
                         ["0.000000:", "0.001000:"])

    def test_script_collapses_to_the_folded_stacks(self):
        """As FlameGraph's collapser reads it: a heading, then `ADDRESS NAME (BINARY)` lines."""
        stacks = Counter()
        for sample in self.view("script").split("\n\n")[:-1]:
            heading, *frames = sample.splitlines()
            comm, period = re.fullmatch(r"(\S.*?) +\d+ .*: +(\d+) \S+: ", heading).groups()
            names = [re.fullmatch(r"\s+\w+ (.+)\+0x\w+ \(\S+\)", frame)[1] for frame in frames]
            stacks[";".join([comm, *names[::-1]])] += int(period)
        folded = re.sub(r";\[broken.*?]", "", self.view("export", "--format", "folded"))
        self.assertCountEqual([f"{stack} {weight}" for stack, weight in stacks.items()],
                              folded.splitlines())

    def test_ids_as_pgrep_and_pidof_print_them(self):
        for words in ["20\n21\n"], ["20 21"], ["20", "21"], ["20", "--pid", "21"], ["20, 21"]:
            self.assertEqual(len(self.samples("--pid", *words)), 13, words)

    def test_diff_compares_the_last_two_recordings(self):
        self.record({"main": 50}, "perf.data.old")
        self.assertEqual(self.table("diff")[0][:2], ["50.0 ms", "113 ms"])

    def titles(self, *flags):
        self.view("flame", "-o", "flame.svg", *flags)
        return re.findall(r"<title>(.*?) \((\d+) samples", (self.dir / "flame.svg").read_text())

    def test_flame_takes_own_and_invert(self):
        self.assertEqual(self.titles("--invert")[:3],
                         [("all", "113"), ("digit", "45"), ("parse", "20")])
        own = self.titles("--own")
        self.assertEqual([title for title in own if title[0] == "parse"], [("parse", "60")])
        self.assertFalse({"copy", "sys_write"} & {name for name, _ in own})
        self.assertEqual(self.titles("--own", "--invert")[1:3], [("digit", "45"), ("parse", "30")])

    def test_a_graph_is_never_written_under_another_formats_name(self):
        self.assertIn(b"FILE.svg", self.unspool("flame", "-o", "x.png", status=2).stderr)
        self.assertFalse((self.dir / "x.png").exists())
