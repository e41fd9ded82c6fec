"""`unspool report` on recordings whose costs are known."""
import os
import re
import unicodedata

from support.shop import USUAL, ShopTest
from support.terminal import on_terminal

COLOUR = re.compile(r"\x1b\[\d+m")


class Tables(ShopTest):
    def setUp(self):
        super().setUp()
        self.record()

    def shares(self, *flags):
        """Self and total by name."""
        return {row[4]: (row[0], row[3]) for row in self.table("report", *flags)}

    def test_functions_come_by_self_cost_and_recursion_counts_once(self):
        self.assertEqual(self.table("report"), [
            ["45.00%", "45.0 ms", "45", "45.00%", "digit", "shop"],
            ["20.00%", "20.0 ms", "20", "60.00%", "parse", "shop"],
            ["10.00%", "10.0 ms", "10", "10.00%", "copy", "shop"],
            ["9.00%", "9.00 ms", "9", "24.00%", "walk", "shop"],
            ["9.00%", "9.00 ms", "9", "9.00%", "shader", "perf-7.map"],
            ["7.00%", "7.00 ms", "7", "7.00%", "sys_write", "[kernel.kallsyms]"],
            ["0.00%", "0", "0", "96.00%", "main", "shop"],
            ["0.00%", "0", "0", "16.00%", "draw", "shop"]])

    def test_children_and_limits(self):
        self.assertEqual(list(self.shares("--children", "--percent-limit", "45%")),
                         ["main", "parse", "digit"])
        self.assertEqual(self.table("report", "--limit", "2")[2][:2], ["6", "more;"])

    def test_without_inlines_the_caller_pays(self):
        self.assertEqual(self.shares("--no-inline")["parse"], ("30.00%", "60.00%"))

    def test_binaries_files_and_lines(self):
        self.assertEqual(self.shares("--sort", "binary")["/shop"], ("84.00%", "100.00%"))
        self.assertEqual(self.shares("-s", "dso"), self.shares("--sort", "binary"))
        self.assertEqual(self.shares("--sort", "file")["/usr/include/library.h"][0], "10.00%")
        lines = self.shares("--sort", "line")
        self.assertEqual(lines["/usr/include/library.h:40"], ("10.00%", "10.00%"))
        self.assertEqual(lines[f"{self.dir}/shop.c:10"], ("0.00%", "10.00%"))

    def test_own_lines_pay_for_libraries_inlines_and_the_kernel(self):
        lines = self.shares("--sort", "line", "--own")
        self.assertEqual({line.split("/")[-1]: own for line, (own, _) in lines.items()}, {
            "shop.c:5": "45.00%", "shop.c:9": "20.00%", "shop.c:14": "16.00%",
            "shop.c:10": "10.00%", "shop.c:13": "9.00%", "shop.c:11": "0.00%",
            "shop.c:17": "0.00%"})
        self.assertEqual([(row[0], row[4]) for row in self.table("report", "--own=library.h")],
                         [("90.00%", "[no"), ("10.00%", "copy")])

    def test_own_callers_of_a_function_that_is_not_own(self):
        rows = self.table("report", "--callers", "sys_write", "--own", "--sort", "line")
        self.assertEqual(rows, [["7.00%", "7.00 ms", "7", f"{self.dir}/shop.c:14", "draw"]])

    def test_having_no_own_code_is_an_error(self):
        self.record({"kernel:sys_write": 1})
        self.assertIn(b"--own=PATH", self.unspool("report", "--own", status=1).stderr)

    def test_threads_and_processes(self):
        recording = self.add(self.begin(pids=(7, 20)), {"main": 5})
        recording.fork(7, 7, tid=8)
        recording.comm(7, "helper", tid=8)
        self.save(self.add(self.add(recording, {"main": 3}, tid=8), {"main": 2}, pid=20))
        for key, rows in (("thread", ["5 shop 7/7", "3 helper 7/8", "2 shop 20/20"]),
                          ("process", ["8 shop 7", "2 shop 20"]), ("comm", ["7 shop", "3 helper"])):
            self.assertEqual([" ".join(row[2:]) for row in self.table("report", "-s", key)], rows)

    def test_callers_and_callees(self):
        def edges(*flags):
            return [(row[3], row[2]) for row in self.table("report", *flags)]
        self.assertEqual(edges("--callers", "digit"), [("parse", "30"), ("walk", "15")])
        self.assertEqual(edges("--callers", "walk"),
                         [("main", "20"), ("walk", "19"), ("[broken:", "4")])
        self.assertEqual(edges("--callees", "parse"), [("digit", "30"), ("copy", "10")])

    def tree(self, *flags):
        return self.view("report", *flags).split("\n\n")[1].splitlines()[1:]

    def test_the_tree_indents_only_where_it_forks(self):
        self.assertEqual(self.tree("--tree", "--percent-limit", "10"), [
            " 96.00%  96.0 ms           main",
            " 60.00%  60.0 ms   20.00%  |- parse",
            " 30.00%  30.0 ms   30.00%  |  |- digit",
            " 10.00%  10.0 ms   10.00%  |  `- copy",
            " 20.00%  20.0 ms    5.00%  |- walk",
            " 15.00%  15.0 ms           |  walk",
            " 15.00%  15.0 ms           |  walk",
            " 15.00%  15.0 ms   15.00%  |  digit",
            " 16.00%  16.0 ms           `- draw"])
        self.assertIn("  4.00%  4.00 ms           `- [broken: depth-limit]", self.tree("--tree"))

    def test_trees_of_callers_and_callees(self):
        def names(*flags):
            return [(line.split()[0], line.split()[-1]) for line in self.tree(*flags)]
        callers = names("--callers", "digit", "--tree", "--percent-limit", "16")
        self.assertEqual(callers, [("45.00%", "digit"), ("30.00%", "parse"), ("30.00%", "main")])
        self.assertEqual(names("--invert", "--percent-limit", "16"),
                         [*callers, ("20.00%", "parse"), ("20.00%", "main")])
        self.assertEqual(names("--callees", "draw", "--tree"),
                         [("16.00%", "draw"), ("9.00%", "shader"), ("7.00%", "sys_write")])

    def test_flags_that_contradict_each_other(self):
        for flags in (["--callers", "a", "--source", "b"], ["--sort", "colour"],
                      ["--tree", "--sort", "line"], ["--percent-limit", "nan"], ["--callers", ""]):
            self.unspool("report", *flags, status=2)


class Source(ShopTest):
    def setUp(self):
        super().setUp()
        self.record()
        self.source = self.dir / "shop.c"

    def test_each_line_has_its_total_and_self_cost(self):
        self.assertIn("                     8  {\n"
                      " 20.00%  20.00%      9      SPOT(parse);\n"
                      " 10.00%             10      copy();\n"
                      " 30.00%             11      SPOT(parse_call);\n",
                      self.view("report", "--source", "parse"))

    def test_line_ends_and_a_byte_order_mark_change_nothing(self):
        clean = self.view("report", "--source", "digit")
        self.assertIn("5      SPOT(digit);\n", clean)
        self.source.write_bytes(b"\xef\xbb\xbf" + self.source.read_bytes().replace(b"\n", b"\r\n"))
        os.utime(self.source, (0, 1))
        self.assertEqual(self.view("report", "--source", "digit"), clean)

    def test_a_moved_or_changed_file(self):
        (self.dir / "moved").mkdir()
        moved = self.source.rename(self.dir / "moved/shop.c")
        self.assertRegex(self.view("report", "--source", "parse"), r"30.00% +11\n.*--source-dir")
        flags = ["report", "--source", "parse", "--source-dir", "moved"]
        self.assertIn("SPOT(parse_call)", self.view(*flags))
        moved.write_text("short\n")
        self.assertIn("changed after the build", self.view(*flags))

    def test_code_without_lines_is_an_error(self):
        result = self.unspool("report", "--source", "shader", *self.places, status=1)
        self.assertIn(b"no source lines", result.stderr)


class Names(ShopTest):
    def setUp(self):
        super().setUp()
        self.record({("main", "jit:ns::Map<int>::find"): 3, ("draw", "jit:ns::Map<char>::find"): 2,
                     ("walk", "jit:ns::Set<Map<int> >::insert"): 1, ("jit:ns::List::insert",): 1})

    def test_templates_are_short_by_default(self):
        self.assertIn("ns::Set<>::insert", self.view("report"))
        self.assertIn("ns::Set<Map<int> >::insert", self.view("report", "--full-names"))

    def test_a_function_is_found_as_people_write_it(self):
        for name, callers in (("ns::Map<char>::find", ["draw"]), ("find", ["main", "draw"]),
                              ("ns::Map<>::find", ["main", "draw"]), ("Map", ["main", "draw"]),
                              ("Set::insert", ["walk"])):
            self.assertEqual([row[3] for row in self.table("report", "--callers", name)], callers)

    def test_an_unknown_or_ambiguous_name_is_an_error(self):
        for name, message in (("nothing", b"no sample"), ("insert", b"ns::List::insert")):
            result = self.unspool("report", "--callers", name, *self.places, status=1)
            self.assertIn(message, result.stderr)
            self.assertEqual(result.stdout, b"")


class OnATerminal(ShopTest):
    def setUp(self):
        super().setUp()
        long_names = {("main", f"jit:start{'long' * n}{'長' * n}end"): 1 for n in range(60)}
        self.record({**USUAL, **long_names})

    def test_every_view_fits(self):
        for columns in (64, 80, 132):
            for flags in (["report"], ["report", "--tree"], ["report", "--sort", "line"],
                          ["report", "--callees", "main"], ["report", "--source", "parse"],
                          ["diff", "perf.data", "perf.data"]):
                text = on_terminal(self, *flags, *self.places, "--limit", "0", columns=columns)
                for line in COLOUR.sub("", text).splitlines():
                    wide = sum(unicodedata.east_asian_width(c) == "W" for c in line)
                    self.assertLessEqual(len(line) + wide, columns, line)

    def test_a_table_is_a_screenful_and_a_pipe_gets_everything(self):
        text = on_terminal(self, "report", *self.places, rows=24)
        self.assertLess(text.count("\n"), 24)
        self.assertRegex(text, r"start\w*…\w*end")
        self.assertIn("long" * 59, self.view("report"))

    def test_colour(self):
        self.assertRegex(on_terminal(self, "report"), COLOUR)
        self.assertNotIn("\x1b", on_terminal(self, "report", NO_COLOR="1"))
        self.assertNotIn("\x1b", on_terminal(self, "report", TERM="dumb"))
        self.assertNotIn("\x1b", self.view("report"))
