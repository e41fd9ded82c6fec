"""What views make of a runtime's frames. The recording is of tests/runtimes/shop.py, and is read
without any of its binaries."""
import gzip
import json
import shutil

from runtimes import programs
from support.program import ROOT, ProgramTest

RECORDING = ROOT / "tests/fixtures/recordings/trailer-2.data"
BARE = ("--symfs", "nothing")


class Views(ProgramTest):
    def setUp(self):
        super().setUp()
        (self.dir / "nothing").mkdir()
        shutil.copy(RECORDING, self.dir / "perf.data")

    def folded(self, *arguments):
        return self.text("export", "--format", "folded", "-o", "-", *BARE, *arguments)

    def test_version_2_of_the_trailer_opens_whole(self):
        samples = self.samples(*BARE)
        score = programs.score(samples, "python")
        self.assertEqual((score["named"], score["impossible"]), (1, 0))
        self.assertGreater(score["samples"], 50)
        self.assertIn({"symbol": "größe", "file": "/tmp/shop/shop.py", "line": 19,
                       "language": "python"},
                      [frame for sample in samples for frame in programs.interpreted(sample)])

    def test_the_interpreter_is_folded_away_unless_asked_for(self):
        self.assertIn(";<module> (shop.py);main;serve;descend;descend;", self.folded())
        self.assertRegex(self.folded(), r";serve;\S*libffi\S*libnative\S*;called_back;add_up ")
        self.assertIn(";[python3.11];<module> (shop.py);", self.folded("--interpreter-frames"))
        self.assertEqual(self.folded("-j", 1), self.folded("-j", 3))

    def test_own_lines_and_source(self):
        lines = self.text("report", "--own", "--sort", "line", *BARE)
        self.assertRegex(lines, r"shop.py:14 +add_up")
        self.assertNotIn("importlib", lines)
        shutil.copy(programs.HERE / "shop.py", self.dir)
        self.assertRegex(self.text("report", "--source", "add_up", "--source-dir", ".", *BARE),
                         r"% +14 +total \+= number")
        refusal = self.unspool("annotate", "add_up", *BARE, status=1).stderr.decode()
        self.assertIn("report --source", refusal)

    def test_every_format_has_the_names(self):
        for form in ("pprof", "firefox", "perfetto", "otlp"):
            with self.subTest(form):
                data = self.unspool("export", "--format", form, "-o", "-", *BARE).stdout
                data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
                self.assertIn(b"called_back", data)
        self.assertRegex(self.text("script", *BARE), r"\t +\w+ serve \(\[python\]\)\n")
        self.unspool("flame", *BARE)
        self.assertIn("called_back", (self.dir / "flame.html").read_text())
        self.assertIn("add_up", self.text("diff", "perf.data", RECORDING, *BARE))
        self.assertIn(";main;serve;", self.folded("-i", "perf.data", "-i", RECORDING))

    def test_names_survive_rewriting_archives_and_a_range_of_time(self):
        self.unspool("export", "--format", "perf", "-o", "copy.data", *BARE)
        self.unspool("archive", "-o", "all.tar.zst", *BARE)
        self.assertEqual(self.folded("-i", "copy.data"), self.folded())
        self.assertIn(";main;serve;", self.text("export", "--format", "folded", "-o", "-", "-i",
                                                "all.tar.zst"))
        late = self.folded("--time", "80%-100%")
        self.assertIn(";main;serve;", late)
        self.assertNotIn("[unknown Python", late)

    def test_perf_reads_it(self):
        self.need("perf")
        lines = self.command("perf", "script", "-F", "tid", "-G").stdout.splitlines()
        self.assertEqual(len(lines), len(self.samples(*BARE)))

    def damaged(self, old, new):
        (self.dir / "perf.data").write_bytes(RECORDING.read_bytes().replace(old, new))
        return self.folded()

    def test_a_function_that_no_record_names(self):
        self.assertIn(";[unknown Python function];", self.damaged(b"USPLFUNC", b"OTHERONE"))

    def test_a_name_stays_text(self):
        self.assertIn(";main;:", self.damaged(b"serve\0", b";\n\x1b<\xff\0"))
        self.assertNotIn("\x1b", self.text("report", *BARE) + self.text("script", *BARE))
        self.assertTrue(self.samples(*BARE))

    def test_check(self):
        self.assertRegex(self.text("check", *BARE), r"\d+ of \d+ samples that ran Python have")
        (runtime,) = json.loads(self.text("check", "--json", *BARE))["runtimes"]
        self.assertEqual(runtime["language"], "python")
