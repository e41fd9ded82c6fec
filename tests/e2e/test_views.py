"""What holds across all views and formats, read back by the tools that people use."""
import base64
import json
import os
import re
import shutil
from collections import Counter
from xml.etree import ElementTree

from support.browser import shared_browser
from support.perfdata import KERNEL, MODE_KERNEL
from support.program import BUILD, ROOT
from support.shop import SOURCE, USUAL, ShopTest
from support.terminal import on_terminal


def number(text):
    return int(text.replace(",", ""))


class ViewsTest(ShopTest):
    def export(self, format, *flags):
        return self.view("export", "--format", format, "-o", "-", *flags)

    def folded(self):
        lines = (line.rsplit(" ", 1) for line in self.export("folded").splitlines())
        return {tuple(stack.split(";")): int(weight) for stack, weight in lines}

    def pprof(self, *flags):
        self.need("go")
        self.view("export", "--format", "pprof", "-o", "profile.pb.gz")
        # Newer releases of Go compile pprof on first use.
        result = self.command("go", "tool", "pprof", *flags, "profile.pb.gz",
                              env={"GOCACHE": str(BUILD / "go-cache")})
        return result.stdout.decode()

    def picture(self):
        self.view("flame", "-o", "flame.svg")
        return ElementTree.parse(self.dir / "flame.svg")

    def open_page(self):
        page = shared_browser(self)
        self.view("flame")
        page.open(self.dir / "flame.html")
        return page


class Totals(ViewsTest):
    """Unequal periods, two processes, a broken stack, one with no frames, and a second event."""

    def setUp(self):
        super().setUp()
        recording = self.add(self.begin(pids=(7, 20)), USUAL)
        faults = recording.event("page-faults", config=2, period=1)
        self.add(recording, {"main walk digit": 3}, pid=20, period=1_234_567)
        self.add(recording, {"main parse": 50}, event=faults)
        recording.sample(7, 0, [KERNEL], mode=MODE_KERNEL, period=5)
        self.save(recording)
        self.expected = (104, 103_703_706)

    def test_jsonl_and_script(self):
        samples = [json.loads(line) for line in self.export("jsonl").splitlines()]
        for periods in ([sample["period"] for sample in samples if sample["event"] == "cpu-clock"],
                        re.findall(r"(\d+) +cpu-clock:", self.view("script"))):
            self.assertEqual((len(periods), sum(map(int, periods))), self.expected)

    def test_folded(self):
        self.assertEqual(sum(self.folded().values()), self.expected[1])

    def test_report(self):
        heading = re.search(r"in (\S+) samples \(period sum (\S+)\)", self.view("report"))
        self.assertEqual(tuple(map(number, heading.groups())), self.expected)
        for key in ("function", "binary", "line", "file", "thread", "process", "comm"):
            for own in ([], ["--own"]):
                rows = self.table("report", "--sort", key, *own)
                self.assertEqual(sum(number(row[2]) for row in rows), self.expected[0], key)

    def test_other_events_are_named_and_can_be_chosen(self):
        for command in (["report"], ["flame", "-o", "a.svg"], ["diff", "perf.data", "perf.data"]):
            self.assertIn(b"page-faults", self.unspool(*command).stderr)
        self.assertIn("page-faults: 50 in 50 samples",
                      self.view("report", "--event", "page-faults"))

    def test_diff(self):
        self.assertEqual(self.view("diff", "perf.data", "perf.data").count("104 ms in 104 "), 2)

    def test_picture(self):
        titles = [title.text for title in self.picture().iterfind(".//{*}title")]
        self.assertEqual(titles[0], "all (104 samples, 103,703,706 ns, 100.00%)")
        self.assertIn("copy (10 samples, 10,000,000 ns, 9.64%, inlined)", titles)

    def test_page(self):
        page = self.open_page()
        self.assertIn(" 104 samples", page.text("#summary"))
        self.assertIn(" 103,703,706", page.on("#summary", "it.title"))
        theirs = {(row[0], row[3], " ".join(row[4:])) for row in self.table("report")}
        ours = {(row[0] or "0.00%", row[2], " ".join(row[4:]).strip())
                for row in page.rows("#functions")}
        self.assertEqual(ours, theirs)

    def test_pprof_has_the_stacks_of_folded(self):
        stacks = Counter()
        for trace in re.split(r"-+\+-+\n", self.pprof("-traces", "-unit=ns"))[1:-1]:
            comm = re.search(r"comm: +(.*)", trace)[1]
            weight, frames = re.search(r"^ *(\d+)(?:ns)? +(.*)", trace, re.S | re.M).groups()
            names = [line.strip().removesuffix(" (inline)") for line in frames.splitlines()]
            stacks[(comm, *reversed(names))] += int(weight)
        self.assertEqual(+stacks, self.folded())  # newer releases list other events too, as 0
        self.assertIn("of 104 total", self.pprof("-top", "-sample_index=samples"))

    def test_pprof_has_lines_mappings_build_ids_and_labels(self):
        notes = self.command("x86_64-linux-gnu-readelf", "-n", "root/shop").stdout.decode()
        raw = self.pprof("-raw")
        self.assertIn("0x401000/0x402000/0x1000 /shop " + re.search(r"ID: (\w+)", notes)[1], raw)
        self.assertRegex(raw, r"copy /usr/include/library.h:40.*\n +parse \S+/shop.c:10")
        self.assertIn("accounting for 3,",
                      self.pprof("-top", "-sample_index=0", "-tagfocus=tid=20"))


class Speedscope(ViewsTest):
    def imported(self, text):
        """The stacks that speedscope saves after importing `text`, with their weights."""
        self.need("npm")
        page = shared_browser(self)
        folder = BUILD / "speedscope"
        shutil.copytree(ROOT / "tests/speedscope", folder, dirs_exist_ok=True)
        index = folder / "node_modules/speedscope/dist/release/index.html"
        if not index.exists():
            result = self.command("npm", "ci", "--prefix", folder, "--ignore-scripts", "--no-audit",
                                  env=dict(os.environ), status=None)
            if result.returncode:
                self.unavailable("npm cannot install speedscope: " + result.stderr.decode())
        loader = self.dir / "loader.js"
        loader.write_text("speedscope.loadFileFromBase64('stacks.txt', "
                          f"'{base64.b64encode(text.encode()).decode()}')")
        page.open(index, f"#localProfilePath={loader}")
        page.wait_for("document.title.endsWith(' - speedscope')")
        page.evaluate("URL.createObjectURL = (file) => (window.saved = file, 'data:,')")
        page.press("s", control=True)
        saved = json.loads(page.wait_for("window.saved?.text()"))
        stacks = Counter()
        for profile in saved["profiles"]:
            stack, last = [], 0
            for event in profile["events"]:
                stacks[tuple(stack)] += event["at"] - last
                last = event["at"]
                name = saved["shared"]["frames"][event["frame"]]["name"]
                stack = stack + [name] if event["type"] == "O" else stack[:-1]
        return +stacks

    def test_folded(self):
        self.record()
        self.assertEqual(self.imported(self.export("folded")), self.folded())

    def test_script(self):
        self.record()
        expected = {tuple(name for name in stack[1:] if not name.startswith("[broken")): weight
                    for stack, weight in self.folded().items()}
        stacks = self.imported(self.view("script"))
        self.assertEqual(set(stacks), set(expected))
        # It weighs a sample by the time to its neighbours, so each end lacks half a period.
        for stack, seconds in stacks.items():
            self.assertAlmostEqual(seconds, expected[stack] / 1e9, delta=0.00051)


class HostileNames(ViewsTest):
    """One name serves as the function, the thread, the binary, the source file and the event."""

    NAME = b"</script><img src=x onerror=alert(1)>;\n\x1b[2J\"'&\xff\xc2\x9b<!--"
    SHOWN = "</script><img src=x onerror=alert(1)>;\\x0a\\x1b[2J\"'&\ufffd\\u009b<!--"
    DECODED = NAME.decode(errors="replace")

    def setUp(self):
        super().setUp()
        raw, stand_in = self.NAME.decode(errors="surrogateescape"), "x" * len(self.NAME)
        (self.dir / "root/<").mkdir()
        (self.dir / "root" / f"{raw}.c").write_bytes(b"\x1b[2J\xff\0\x9b\n" * 9)
        source = SOURCE.replace("void digit", "void " + stand_in)
        self.compile(f'#line 1 "/{stand_in}.c"\n{source}')
        program = (self.dir / "root/shop").read_bytes().replace(stand_in.encode(), self.NAME)
        (self.dir / "root" / raw).write_bytes(program)
        self.name = self.function = raw
        self.save(self.add(self.begin(name=raw), {"main digit": 3}))

    def assert_plain(self, text):
        self.assertNotRegex(text, "[\0-\x08\x0b-\x1f\x7f-\x9f]")
        self.assertNotIn("(1)>;\n", text)

    def test_jsonl(self):
        sample = json.loads(self.export("jsonl", "--lines").splitlines()[0])
        frame = sample["frames"][0]
        self.assertEqual([sample["comm"], frame["symbol"], frame["dso"][1:], frame["file"][1:-2]],
                         [self.DECODED] * 4)

    def test_folded(self):
        name = self.SHOWN.replace(";", ":")
        self.assertEqual(self.folded(), {(name, "main", name): 3_000_000})

    def test_text_in_a_pipe_and_on_a_terminal(self):
        for flags in (["script"], ["report"], ["report", "--tree"], ["report", "--callees", "main"],
                      ["report", "--source", self.function], ["diff", "perf.data", "perf.data"],
                      *(["report", "-s", key] for key in ("binary", "line", "file", "thread"))):
            with self.subTest(flags):
                text = self.view(*flags)
                self.assertIn(self.SHOWN, text)
                self.assert_plain(text)
                self.assert_plain(on_terminal(self, *flags, *self.places, NO_COLOR="1"))

    def test_pprof(self):
        raw = self.pprof("-raw")
        self.assertIn(f"{self.DECODED} /{self.DECODED}.c:5", raw)
        self.assertIn(f"comm:[{self.DECODED}]", raw)

    def test_picture(self):
        picture = self.picture()
        self.assertEqual({element.tag.split("}")[1] for element in picture.iter()},
                         {"svg", "defs", "pattern", "rect", "text", "g", "title"})
        self.assertEqual([text.text for text in picture.iterfind("{*}g/{*}text")],
                         ["all", self.SHOWN, "main", self.SHOWN])

    def test_page(self):
        page = self.open_page()
        page.click("#flame", 0.5, 3.5 * 17)
        page.mouse("Moved", page.point("#flame", 0.4, 3.5 * 17))
        self.assertEqual(page.text("#tooltip").count(self.SHOWN), 3)
        for part in ("#status", "#functions", "#details h2", "#process", "#thread", "#summary"):
            self.assertIn(self.SHOWN, page.text(part))
        self.assertEqual(page.evaluate("[document.images.length, document.scripts.length]"), [0, 4])
