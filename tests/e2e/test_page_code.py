"""Instructions in the flame graph's page, in headless Chromium and Firefox."""
import json
import re

from e2e import test_flame_page
from support.firefox import Firefox
from support.shop import SOURCE, USUAL, ShopTest

LOOP = SOURCE.replace("{ SPOT(walk); }",
                      '{ for (int i = 0; i < 9; i++) SPOT(walk); } // </script><b id="made">')


class Page(test_flame_page.PageTest):
    def costly(self):
        """Total, self and the first word of each instruction that has a cost."""
        return [(row[0], row[1], re.search(r"\w+", row[3])[0])
                for row in self.page.rows("#code") if len(row) > 1 and row[0]]

    def current(self):
        return self.page.text("#code [aria-current]")

    def open(self, function):
        self.page.open(self.dir / "flame.html")
        self.search(function)
        self.page.press("d")
        self.assertTrue(self.page.on("#code", "it.open"))

    def close(self):
        self.page.click("#code form button:last-child")
        self.page.wait_for("!location.hash.includes('code=')")

    def test_costs_are_those_of_annotate_and_follow_the_filters(self):
        recording = self.add(self.begin(pids=(7, 8)), USUAL)
        self.save(self.add(recording, {"main parse": 40}, pid=8))
        self.view("flame", "--source")
        self.open("parse")
        printed = self.view("annotate", "parse").partition("The costliest")[0]
        expected = re.findall(r"(?m)^ *([\d.]+%) +([\d.]+%)? +\w+ +(nop)", printed)
        self.assertEqual(self.costly(), expected)
        self.assertEqual([row[0] for row in expected], ["60.00%", "10.00%", "30.00%"])
        self.assertIn("shop.c:9  SPOT(parse);", self.page.text("#code-rows"))
        self.assertRegex(self.page.text("#code-rows"), "library.h is not here|library.h was not")
        self.assertRegex(self.current(), "^60.00%")
        self.page.press("n")
        self.assertRegex(self.current(), "^30.00%")
        self.close()

        self.page.choose("#process", "7")
        self.page.press("d")
        self.assertEqual([row[0] for row in self.costly()], ["33.33%", "16.67%", "50.00%"])
        self.page.evaluate("location.hash = '#code=parse&range=0-0.0195'")
        self.page.wait_for("document.getElementById('code-facts').textContent.includes('20.0 ms')")
        self.assertEqual(self.costly(), [("100.00%", "100.00%", "nop")])
        self.page.evaluate("location.hash = ''")
        self.page.wait_for("!document.getElementById('code').open")

    def test_jumps_are_followed_recursion_counts_once_and_source_stays_text(self):
        self.compile(LOOP)
        self.record()
        self.view("flame", "--annotate", "walk")
        self.open("walk")
        self.assertEqual(self.costly(), [("100.00%", "37.50%", "nop")])
        self.assertIn('</script><b id="made">', self.page.text("#code-rows"))
        self.assertFalse(self.page.evaluate("!!document.getElementById('made')"))
        self.page.click("#code tr[data-key]")
        self.assertRegex(self.current(), "> +cmp")

    def test_a_function_without_instructions_says_why_or_leads_to_its_host(self):
        self.record()
        self.view("flame")
        for function, text in (("draw", "unspool flame --annotate 'draw'"),
                               ("shader", "was generated"), ("copy", "copy (inlined)")):
            self.open(function)
            self.assertIn(text, self.page.text("#code-rows"))
        self.assertEqual(self.page.text("#code-name"), "parse")


class PageInFirefox(Page):
    BROWSER = Firefox


class Choice(ShopTest):
    def listed(self, *flags, **options):
        """The number of rows of each listing."""
        self.view("flame", *flags, **options)
        self.html = (self.dir / "flame.html").read_text()
        listings = json.loads(re.search(r'(?s)id="profile-code">(.*?)</script>', self.html)[1])
        return [listing["rows"] for listing in listings if listing["rows"]]

    def names(self, *flags, **options):
        return [rows[0][1].partition(",")[0] for rows in self.listed(*flags, **options)]

    def test_the_hottest_and_those_that_are_asked_for(self):
        self.record()
        self.assertEqual(self.names(), ["digit", "parse", "walk"])
        self.assertIn("shop.c:9", self.html)
        self.assertNotIn("SPOT", self.html)
        self.assertEqual(self.names("--annotate", "draw", "--annotate", "walk"),
                         ["draw", "walk", "digit", "parse"])
        self.assertIn("SPOT(draw)", self.html)
        self.assertNotIn("SPOT(digit)", self.html)
        self.assertEqual(self.names("--no-annotate"), [])
        self.assertEqual(self.names(env={"UNSPOOL_LLVM": "/none.so"}), [])
        self.assertIn("UNSPOOL_LLVM must name", self.html)

    def test_a_request_that_cannot_be_met_makes_no_page(self):
        self.record()
        for flags, status, message in ((["nothing"], 1, b"no sample passes"),
                                       (["shader"], 1, b"was generated"),
                                       (["walk", "-o", "a.svg"], 2, b"for the page")):
            result = self.unspool("flame", *self.places, "--annotate", *flags, status=status)
            self.assertIn(message, result.stderr)
        self.assertFalse((self.dir / "flame.html").exists())

    def test_of_a_long_function_only_what_is_near_samples(self):
        self.compile(SOURCE.replace("SPOT(walk);", 'SPOT(walk); __asm__(".fill 5000, 1, 0x90");'))
        self.record({"main walk": 1})
        self.assertLess(len(self.listed()[0]), 30)
