"""The flame graph's page, used with a mouse and a keyboard in headless Chromium."""
import struct

from support.browser import shared_browser
from support.shop import USUAL, ShopTest

ROW = 17


class PageTest(ShopTest):
    def setUp(self):
        super().setUp()
        self.page = shared_browser(self)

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

    def search(self, text):
        self.page.press("/", *text, "Enter")
        return self.page.text("#matched")

    def test_search_counts_each_stack_once(self):
        plain = self.colours(0.1, 4)
        self.assertEqual(self.search("^(walk|digit)$"), "Matched 54.00% · 54.0 ms · 54 samples")
        self.assertEqual(self.functions(), ["digit", "walk"])
        self.assertNotEqual(self.colours(0.1, 4), plain)
        self.assertRegex(self.page.text("#status"), "^walk: 20.00%")
        underlined = [self.colours(across, 2, down=15) == self.colours(0.1, 4)
                      for across in (0.49, 0.51)]
        self.assertEqual(underlined, [True, False])
        self.assertEqual(self.search("Walk"), "No match")
        self.assertRegex(self.search("[broken"), r"4.00%.*plain text")

    def test_invert(self):
        self.page.click("#invert")
        self.assertRegex(self.frame(0.1, 1), "^digit: 45.00%")
        self.assertRegex(self.frame(0.1, 2), "^parse: 30.00%")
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
        self.search("wa.k")
        self.click(0.1, 1)
        shown = appearance()
        self.assertRegex(shown[0], "^digit")
        self.page.open(self.dir / "flame.html", self.page.evaluate("location.hash"))
        self.assertEqual(appearance(), shown)

    def test_a_damaged_address_still_gives_a_view(self):
        self.page.open(self.dir / "flame.html", "#zoom=9e9.x&func=999&event=7&range=z&sort=%")
        self.assertEqual(self.page.text("#status"), "all: 100.00% · 100 ms · 100 samples")

    def test_the_theme_follows_the_system_and_a_narrow_window_fits(self):
        self.page.open(self.dir / "flame.html", scheme="dark", size=(380, 700))
        self.assertEqual(self.page.on("html", "it.dataset.theme"), "dark")
        self.assertEqual(self.page.on("body", "it.scrollWidth"), 380)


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
                                     ("#event", "1", "page-faults · 11 · 11 samples")):
            self.page.choose(menu, value)
            self.assertIn(" " + summary, " " + self.page.text("#summary"))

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
        slower, same, faster = (self.colours(across, 2).pop() for across in (0.2, 0.7, 0.95))
        self.assertGreater(slower[0] - slower[2], 50)
        self.assertLess(abs(same[0] - same[2]), 15)
        self.assertGreater(faster[2] - faster[0], 50)
        self.assertEqual(self.frame(0.7, 2),
                         "draw: 400 ms → 410 ms · +10.0 ms · +2.5% · within noise")
        self.assertEqual(self.page.rows("#lines"), [["51.72%", "51.72%", "shop.c:9"]])
        self.page.press("b")
        self.assertEqual(self.frame(0.95, 2), "digit: 100 ms → 0 · -100 ms · gone")
        self.view("diff", "a", "b", "-o", "diff.html", "--normalize")
        self.page.open(self.dir / "diff.html")
        self.assertIn("1.16 s → 1.16 s", self.page.text("#summary"))
