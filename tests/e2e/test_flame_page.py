"""The flame graph's page, used with a mouse and a keyboard in headless Chromium and Firefox."""
import json
import struct

from support.browser import Browser, shared_browser
from support.firefox import Firefox
from support.perfdata import ADDR, BASIC, CALLCHAIN, MODE_USER, USER
from support.shop import MILLISECOND, USUAL, ShopTest

ROW = 17


class PageTest(ShopTest):
    BROWSER = Browser

    def setUp(self):
        super().setUp()
        self.page = shared_browser(self, self.BROWSER)

    def show(self, **options):
        self.view("flame")
        self.page.open(self.dir / "flame.html", **options)

    def frame(self, across, depth):
        """What the status bar says with the pointer over a frame."""
        self.page.mouse("Moved", self.page.point("#flame", across, (depth + 0.5) * ROW))
        return self.page.text("#status")

    def click(self, across, depth):
        self.page.click("#flame", across, (depth + 0.5) * ROW)

    def colours(self, across, depth, count=1, down=1):
        """Of some pixels above a frame's label."""
        area = f"it.width * {across}, {depth * ROW + down}, {count}, 1"
        data = self.page.on("#flame", f"[...it.getContext('2d').getImageData({area}).data]")
        return {tuple(data[i:i + 4]) for i in range(0, len(data), 4)}

    def search(self, text):
        self.page.press("/", *text, "Enter")
        return self.page.text("#matched")

    def focused(self):
        return self.page.evaluate("document.activeElement.id || document.activeElement.innerText")

    def functions(self):
        return [row[4] for row in self.page.rows("#functions")]


class Graph(PageTest):
    def setUp(self):
        super().setUp()
        self.record()
        self.show()

    def test_frames_and_their_tooltips(self):
        self.assertEqual(self.frame(0.1, 3), "parse: 60.00% · 60.0 ms · 60 samples")
        for fact in ("Self20.00%", "/shop", "shop.c:11 (50%)"):
            self.assertIn(fact, self.page.text("#tooltip"))
        self.assertEqual(self.frame(0.35, 4), "copy: 10.00% · 10.0 ms · 10 samples")
        self.assertRegex(self.page.text("#tooltip"), "library.h:40.*inlined")
        self.assertRegex(self.frame(0.98, 2), r"^\[broken: depth-limit\]: 4.00%")
        self.assertEqual(self.page.text("#warnings"), "4.00% of stacks broken")

    def test_broken_stacks_come_with_what_check_says(self):
        check = self.view("check")
        advice = json.loads(self.view("check", "--json"))["problems"][0]["advice"]
        self.frame(0.98, 2)
        self.assertIn(f"depth-limit · 4 samples{advice}", self.page.text("#tooltip"))
        self.page.press("w")
        self.assertEqual(self.page.text("#problems[open] pre"), check)

    def test_each_kind_of_frame_has_its_own_look(self):
        places = {"digit": (0.1, 4), "copy": (0.35, 4), "shader": (0.85, 4),
                  "sys_write": (0.92, 4), "[broken": (0.98, 2)}
        colours = [self.colours(*place).pop() for place in places.values()]
        for i, colour in enumerate(colours):
            for other in colours[:i]:
                self.assertGreater(max(abs(a - b) for a, b in zip(colour, other)), 25)
        for name, place in places.items():
            self.assertIn(name, self.frame(*place))

    def test_zoom_and_the_back_button(self):
        self.click(0.85, 3)
        self.assertRegex(self.frame(0.1, 4), "^shader: 9.00%")
        self.assertRegex(self.frame(0.9, 4), "^sys_write")
        self.page.evaluate("history.back()")
        self.page.wait_for("document.getElementById('reset').disabled")
        self.assertRegex(self.frame(0.1, 4), "^digit")

    def test_search_counts_each_stack_once(self):
        plain = self.colours(0.1, 4)
        self.assertEqual(self.search("/^(walk|digit)$/"), "Matched 54.00% · 54.0 ms · 54 samples")
        self.assertEqual(self.functions(), ["digit", "walk"])
        self.assertNotEqual(self.colours(0.1, 4), plain)
        self.assertRegex(self.page.text("#status"), "^walk: 20.00%")
        underlined = [self.colours(across, 2, down=15) == self.colours(0.1, 4)
                      for across in (0.49, 0.51)]
        self.assertEqual(underlined, [True, False])
        self.assertEqual(self.search("Walk"), "No match")
        self.assertEqual(self.search("/(/"), "Not a valid pattern")

    def test_the_details_follow_the_search(self):
        self.click(0.1, 3)
        self.search("draw")
        self.assertEqual(self.page.text("#details h2"), "draw")
        self.page.press("Escape", "/", *"sha")
        self.page.wait_for("document.querySelector('#details h2').textContent == 'shader'")

    def test_back_brings_a_cleared_search_back(self):
        for clearing in (["Escape"], ["Backspace"] * 4):
            self.page.open(self.dir / "flame.html")
            self.page.press("/", *"walk", *clearing)
            self.page.wait_for("!location.hash && !document.getElementById('search').value")
            self.page.evaluate("history.back()")
            self.page.wait_for("document.getElementById('search').value == 'walk'")

    def test_the_callers_of_a_function_by_its_total_cost(self):
        self.search("walk")
        self.page.press("c")
        self.assertEqual(self.frame(0.99, 1), "walk: 24.00% · 24.0 ms · 24 samples")
        self.assertEqual(self.frame(0.8, 2), "main: 20.00% · 20.0 ms · 20 samples · Total of walk")
        self.assertRegex(self.frame(0.9, 2), r"^\[broken: depth-limit\]: 4.00%")
        self.page.press("c")
        self.assertRegex(self.frame(0.1, 3), "^parse")

    def test_source_lines_sort(self):
        self.click(0.1, 3)
        for expected in (["9", "10", "11"], ["11", "10", "9"]):
            self.page.click("#lines th:nth-child(3) button")
            self.assertEqual([row[2][7:] for row in self.page.rows("#lines")], expected)

    def test_the_names_in_the_table_have_room_at_every_width(self):
        for width in (600, 761, 830, 900, 1100, 1200):
            self.page.open(self.dir / "flame.html", size=(width, 700))
            for cell in ("#functions td:nth-child(5)", "#callers td:last-child"):
                room = self.page.on(cell, "it.clientWidth")
                self.assertTrue(room >= 190 or (width < 761 and "callers" in cell), (width, room))

    def test_the_focus_outlasts_an_action(self):
        self.click(0.1, 3)
        self.page.on("#reset", "it.focus()")
        self.page.press("Enter")
        self.assertEqual(self.focused(), "graph")
        self.page.on("#callees tbody tr", "it.focus()")
        self.page.press("Enter")
        self.assertEqual(self.page.text("#details h2"), "digit")
        self.assertIn("parse", self.focused())
        self.page.on("#functions tbody tr", "it.focus()")
        self.page.press("ArrowDown", "t")
        self.assertIn("parse", self.focused())

    def test_a_link_holds_when_the_page_is_made_again(self):
        self.click(0.85, 3)
        link = self.page.evaluate("location.hash")
        self.record({"main walk digit": 50, "main parse": 9, "main draw": 1})
        self.show(fragment=link)
        self.page.mouse("Moved", self.page.point("#title"))
        self.assertRegex(self.page.text("#status"), "^draw: 1.67%")
        self.assertEqual(self.page.text("#details h2"), "draw")
        self.record({"main walk": 5})
        self.show(fragment=link)
        self.assertEqual(self.page.text("#warnings"), "the link's “draw” is not here")

    def test_invert(self):
        self.page.click("#invert")
        self.assertRegex(self.frame(0.1, 1), "^digit: 45.00%")
        self.assertRegex(self.page.text("#tooltip"), "^digitSelf45.00%")
        self.assertRegex(self.frame(0.1, 2), "^parse: 30.00%.*Self of digit$")
        self.assertNotIn("Total", self.page.text("#tooltip"))
        self.assertRegex(self.frame(0.4, 2), "^walk: 15.00%")

    def test_inlined_frames_and_thread_names_can_go(self):
        self.page.press("l", "m")
        self.assertRegex(self.frame(0.1, 1), "^main: 96.00%")
        self.assertEqual(self.page.rows("#functions")[1][:5:2], ["30.00%", "60.00%", "parse"])

    def test_the_table_sorts_and_shows_callers_callees_and_lines(self):
        self.assertEqual(self.page.rows("#functions")[3],
                         ["9.00%", "9.00 ms", "24.00%", "24.0 ms", "walk", "shop"])
        self.page.click("#functions th:nth-child(3) button")
        self.assertEqual(self.functions()[:3], ["main", "parse", "digit"])
        self.page.click("#functions tbody tr:nth-child(2)")
        self.assertEqual(self.page.rows("#callers"), [["60.00%", "60.0 ms", "main"]])
        self.assertEqual([row[::2] for row in self.page.rows("#callees")],
                         [["30.00%", "digit"], ["10.00%", "copy"]])
        self.assertEqual(self.page.rows("#lines"), [
            ["30.00%", "", "shop.c:11"], ["20.00%", "20.00%", "shop.c:9"],
            ["10.00%", "", "shop.c:10"]])
        for expected in ("copy", "walk"):
            self.page.click("#functions th:nth-child(5) button")
            self.assertEqual(self.functions()[0], expected)

    def test_a_range_of_the_timeline(self):
        self.page.drag(*(self.page.point("#timeline", ms / 99) for ms in (14.5, 39.5)))
        self.assertIn("25 samples", self.page.text("#summary"))
        self.assertEqual([row[::4] for row in self.page.rows("#functions")][:3],
                         [["40.00%", "copy"], ["40.00%", "digit"], ["20.00%", "parse"]])
        self.page.press("r")
        self.assertIn("100 samples", self.page.text("#summary"))
        self.page.press("+", "ArrowLeft", "ArrowLeft")
        self.assertIn("50 samples", self.page.text("#summary"))

    def test_the_keyboard_alone(self):
        self.page.press(*["ArrowDown"] * 3, "ArrowRight", "ArrowRight")
        self.assertRegex(self.page.text("#status"), "^draw")
        self.page.press("Enter", "ArrowDown", "ArrowRight")
        self.assertRegex(self.page.text("#status"), "^sys_write")
        self.assertEqual(self.page.text("#details h2"), "draw")
        self.page.press("Backspace")
        self.assertRegex(self.page.text("#status"), "^main")
        self.page.press("Escape", "?")
        self.assertRegex(self.page.text("#status"), "^all")
        self.assertTrue(self.page.on("#keys", "it.open"))

    def test_the_address_restores_the_view(self):
        def appearance():
            self.page.mouse("Moved", self.page.point("#title"))
            return (self.page.text("#status"), self.page.text("#matched"),
                    self.page.text("#panel"), self.page.on("html", "it.dataset.theme"))
        self.page.drag(self.page.point("#timeline", 0.25), self.page.point("#timeline", 0.9))
        self.page.press("i", "t")
        self.search("/wa.k/")
        self.click(0.1, 1)
        shown = appearance()
        self.assertRegex(shown[0], "^digit")
        self.page.open(self.dir / "flame.html", self.page.evaluate("location.hash"))
        self.assertEqual(appearance(), shown)

    def test_a_damaged_address_still_gives_a_view(self):
        self.page.open(self.dir / "flame.html", "#zoom=9e9.x&func=999&event=7&range=z&sort=%")
        self.assertEqual(self.page.text("#status"), "all: 100.00% · 100 ms · 100 samples")


class OtherRecordings(PageTest):
    def test_filters_for_event_process_and_thread(self):
        recording = self.add(self.begin(pids=(7, 20)), USUAL)
        faults = recording.event("page-faults", config=2, period=1)
        recording.fork(7, 7, tid=8)
        self.add(recording, {"main draw": 3}, tid=8)
        self.add(recording, {"main walk": 2}, pid=20)
        self.save(self.add(recording, {"main": 11}, event=faults))
        self.show()
        for menu, value, summary in (("#process", "20", "2 samples"),
                                     ("#process", "7", "103 samples"),
                                     ("#thread", "8", "3 samples"), ("#thread", "7", "100 samples"),
                                     ("#event", "page-faults", "page-faults · 11 · 11 samples")):
            self.page.choose(menu, value)
            self.assertIn(" " + summary, " " + self.page.text("#summary"))

    def test_the_menu_of_processes_follows_the_range(self):
        recording = self.add(self.begin(pids=(7, 20)), {"main draw": 60})
        self.save(self.add(recording, {"main walk": 40}, pid=20))
        self.show()
        self.page.drag(self.page.point("#timeline", 0.7), self.page.point("#timeline", 0.9))
        self.assertEqual(self.page.on("#process", "[...it.options].map((it) => it.text)"),
                         ["All processes", "shop 20 · 100.00%"])

    def test_a_name_is_searched_for_as_it_is_shown(self):
        self.record({"main jit:operator[]": 1, "main jit:[gzip]": 2, "main jit:a.b": 3,
                     "main jit:axb": 4, "main parse_call digit": 90})
        self.show()
        for text, share in (("operator[]", 1), ("[gzip]", 2), ("a.b", 3)):
            self.assertRegex(self.search(text), f"^Matched {share}.00%")
        self.page.click("#pattern")
        self.assertRegex(self.page.text("#matched"), "^Matched 7.00%")

    def test_stepping_reaches_matches_narrower_than_a_pixel(self):
        self.record({"main parse": 4000, "main walk digit": 2, "main draw walk digit": 1})
        self.show()
        self.search("digit")
        for key, counter, samples in (("n", "2 of 2", 1), ("n", "1 of 2", 2), ("N", "2 of 2", 1)):
            self.page.press(key)
            self.assertEqual(self.page.text("#match-counter"), counter)
            self.assertRegex(self.page.text("#status"), f"^digit: .* {samples} sample")
            self.assertGreater(self.page.on("#outline", "it.offsetWidth"), 6)

    def test_one_tab_passes_all_the_rows_of_the_table(self):
        self.record({f"main jit:f{number}": 1 for number in range(30)})
        self.show()
        self.page.on("#functions tbody tr", "it.focus()")
        self.page.press("End")
        self.assertIn("main", self.focused())
        self.page.press("Tab")
        self.assertTrue(self.page.on("#details", "it.contains(document.activeElement)"))

    def test_guessed_frames_are_striped(self):
        recording = self.begin(user_regs=0xff0fff, stack=64)
        sp, inner, outer = 0x7ffc0000, self.address("jit:inner"), self.address("jit:outer") + 5
        recording.sample(7, inner, regs={6: sp + 16, 7: sp, 8: inner},
                         stack=struct.pack("<8Q", 0, 0, 0, outer, 0, 0, 0, 0))
        self.save(recording)
        self.show()
        depth = next(depth for depth in range(5) if self.frame(0.5, depth).startswith("outer"))
        self.assertIn("guessed", self.page.text("#tooltip"))
        self.assertEqual([len(self.colours(0.5, row, 12)) for row in (depth, depth + 1)], [2, 1])

    def test_a_deep_stack_scrolls_to_its_end(self):
        self.record({"main " + "walk " * 1000 + "digit": 1}, max_stack=2000)
        self.show()
        self.page.press("/", *"digit", "Enter")
        self.assertGreater(self.page.on("#graph", "it.scrollTop"), 950 * ROW)

    def test_no_samples(self):
        self.record({})
        self.show()
        self.page.press("i", "ArrowDown", "n", "Enter")
        self.assertFalse(self.page.on("#empty", "it.hidden"))

    def test_a_comparison(self):
        self.record({"main parse": 200, "main draw": 400, "main walk": 300, "main digit": 100}, "a")
        self.record({"main parse": 600, "main draw": 410, "main walk": 150}, "b")
        self.view("diff", "a", "b", "-o", "diff.html")
        self.page.open(self.dir / "diff.html")
        self.assertEqual([row[:2] + row[4:5] for row in self.page.rows("#functions")][:4], [
            ["+400 ms", "+200.0%", "parse"], ["-150 ms", "-50.0%", "walk"],
            ["-100 ms", "gone", "digit"], ["~ +10.0 ms", "+2.5%", "draw"]])
        for expected in (["parse", "draw"], ["walk", "digit"]):
            self.page.click("#functions th button")
            self.assertEqual(self.functions()[:2], expected)
        slower, same, faster = (self.colours(across, 2).pop() for across in (0.2, 0.7, 0.95))
        self.assertGreater(slower[0] - slower[2], 50)
        self.assertLess(abs(same[0] - same[2]), 15)
        self.assertGreater(faster[2] - faster[0], 50)
        self.assertEqual(self.frame(0.7, 2),
                         "draw: 400 ms → 410 ms · +10.0 ms · +2.5% · within noise")
        self.assertEqual(self.page.rows("#lines"), [["51.72%", "51.72%", "shop.c:9"]])
        self.assertRegex(self.page.text("#problem-list"), "(?s)^a1000 of 1000 .*b1160 of 1160 ")
        self.page.press("b")
        self.assertEqual(self.frame(0.95, 2), "digit: 100 ms → 0 · -100 ms · gone")
        self.view("diff", "a", "b", "-o", "diff.html", "--normalize")
        self.page.open(self.dir / "diff.html")
        self.assertIn("1.16 s → 1.16 s", self.page.text("#summary"))


class WallTime(PageTest):
    """One thread runs for 20 ms, is blocked for 60 and preempted for 20."""

    def setUp(self):
        super().setUp()
        waiting, preempted = MODE_USER | 0x2000, MODE_USER | 0x6000
        recording = self.begin(name="wall-time")
        waker = recording.event("waker", BASIC | ADDR | CALLCHAIN, config=9)
        recording.comm(7, "holder", tid=8)
        self.add(recording, {"main parse": 20})
        start = recording.time - 20 * MILLISECOND

        def add(function, until, length, **sample):
            leaf = self.address(function)
            recording.sample(7, leaf, [USER, leaf, self.address("main") + 1], **sample,
                             time=start + until * MILLISECOND, period=length * MILLISECOND)

        for function, until, length in (("draw", 65, 45), ("digit", 80, 15)):
            add(function, until, length, event=waker, tid=8, address=7 << 32 | 7)
            add("walk", until, length, mode=waiting)
        add("parse", 100, 20, mode=preempted)
        self.save(recording)
        self.show()

    def test_running_and_waiting_look_different_in_the_graph_and_over_time(self):
        self.assertRegex(self.frame(0.3, 4), r"^walk \[blocked\]: 60.00%")
        self.assertRegex(self.frame(0.7, 4), r"^parse \[preempted\]: 20.00%")
        blocked, preempted = (self.colours(across, 4).pop() for across in (0.3, 0.7))
        strip = [tuple(self.page.on("#timeline", "[...it.getContext('2d').getImageData("
                                    f"it.width * {across}, it.height - 18, 1, 1).data]"))
                 for across in (0.1, 0.3, 0.7, 0.9)]
        self.assertEqual(strip[1:], [blocked, blocked, preempted])
        self.assertEqual(len(set(strip)), 3)

    def test_a_range_takes_its_part_of_each_wait(self):
        self.page.open(self.dir / "flame.html", fragment="#range=0.049-0.069&func=walk")
        self.assertIn(" 20.0 ms ", self.page.text("#summary"))
        self.assertEqual([row[1] for row in self.page.rows("#wakers")], ["15.0 ms", "5.00 ms"])

    def test_who_ended_the_waits(self):
        self.click(0.3, 3)
        self.assertEqual(self.page.rows("#wakers"),
                         [["45.00%", "45.0 ms", "draw ← main ← holder"],
                          ["15.00%", "15.0 ms", "digit ← main ← holder"]])
        self.page.click("#wakers tbody tr")
        self.assertEqual(self.page.on("#event", "it.value"), "waker")
        self.assertEqual(self.page.text("#details h2"), "draw")


class Emulated(PageTest):
    def test_the_theme_follows_the_system_and_a_narrow_window_fits(self):
        self.record()
        self.show(scheme="dark", size=(380, 700))
        self.assertEqual(self.page.on("html", "it.dataset.theme"), "dark")
        self.assertEqual(self.page.on("body", "it.scrollWidth"), 380)


class GraphInFirefox(Graph):
    BROWSER = Firefox


class OtherRecordingsInFirefox(OtherRecordings):
    BROWSER = Firefox
