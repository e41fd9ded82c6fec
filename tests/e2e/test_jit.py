"""Names of generated code, from perf-PID.map and jitdump."""
import time
from pathlib import Path

from support.binaries import PID, Jitdump, NamesTest
from support.perfdata import SAMPLE_ID_ALL, USE_CLOCK_ID, USER, Recording

CODE, START = 0x7f0000ab0000, 2_000_000_000
MAP = f"{CODE:x} 1a JS:*parse lib/a b.js:3\n{CODE + 0x20:x} 100 old\n{CODE + 0x20:x} 10 new\n"

SCRIPT = """function spinning(n) {
  let total = 0;
  for (let i = 0; i < n; i++) total = (total * 31 + i) % 1000003;
  return total;
}
for (let i = 0; i < 40; i++) spinning(1e6);
console.log(process.pid);
"""
LOOPS = """volatile long a, b, c;
int main(void) {
  a = b + c; b = a + c;
  c = a + b; a = b + c;
  b = a + c; c = a + b;
  a = b + c; b = a + c;
  for (long i = 0; i < 60000000; i++) a += i;
  return 0;
}
"""


def record(samples, monotonic=True):
    """Samples are pairs of a time after START and an offset in the code."""
    recording = Recording()
    recording.event(flags=SAMPLE_ID_ALL | USE_CLOCK_ID * monotonic, clock=time.CLOCK_MONOTONIC)
    recording.mmap(PID, 0x1000, 0x1000, f"/work/jit-{PID}.dump")
    recording.mmap(PID, CODE, 1 << 24, "//anon")
    for when, offset in samples:
        recording.sample(PID, CODE + offset, chain=[USER, CODE + offset], time=START + when)
    return recording


class Jit(NamesTest):
    def with_map(self, text, offsets):
        self.put(f"root/tmp/perf-{PID}.map", text)
        return self.names(record(enumerate(offsets)), "--symfs", "root")

    def test_map_as_people_save_it(self):
        def numbers(change):
            return "".join(f"{change(start)} {change(size)} {name}" for start, size, name in
                           (line.split(" ", 2) for line in MAP.splitlines(True)))
        for text in [MAP, MAP.replace("\n", "\r\n"), "\ufeff" + MAP.rstrip(), MAP + "7f00",
                     MAP.replace("\n", "\r"),
                     MAP.replace("\n", " \n\n"), numbers(str.upper), numbers(lambda n: "0x" + n)]:
            with self.subTest(text):
                self.assertEqual(self.with_map(text, [0x19, 0x1a, 0x30]),
                                 ["JS:*parse lib/a b.js:3", None, "old"])
                self.assertEqual(self.warnings("--symfs", "root"), "")

    def test_a_sampled_address_that_the_map_gives_twice(self):
        self.assertEqual(self.with_map(MAP, [0x20]), ["new"])
        self.assertIn("gives a sampled address to several", self.warnings("--symfs", "root"))

    def test_bad_lines_are_counted(self):
        self.assertEqual(self.with_map("start size name\n10 zz x\n" + MAP, [0x20]), ["new"])
        self.assertIn(f"perf-{PID}.map: skipped 2 lines", self.warnings("--symfs", "root"))

    def test_many_functions(self):
        text = "".join(f"{CODE + 64 * n:x} 40 f{n}\n" for n in range(100_000))
        self.assertEqual(self.with_map(text, [0, 64 * 99_999 + 63]), ["f0", "f99999"])

    def dump(self, order="<"):
        dump = Jitdump(order)
        dump.lines(START + 9, CODE, [(CODE, b"a.js", 3), (CODE + 8, b"\xff", 4)])
        dump.load(START + 10, CODE, 16, "first", index=1)
        dump.record(99, START + 15, b"of a later version")
        dump.move(START + 20, CODE, CODE + 64, 16, index=1)
        dump.load(START + 30, CODE, 16, "second", index=2)
        return dump

    def with_dump(self, data, samples, **options):
        self.put(f"root/work/jit-{PID}.dump", data)
        frames = self.frames(record(samples, **options), "--symfs", "root", "--lines")
        return [(f["symbol"], f.get("file"), f.get("line") or None) for f in frames]

    def test_jitdump_follows_time(self):
        samples = [(5, 0), (11, 0), (12, 64), (21, 72), (31, 0)]
        for order in "<>":
            self.assertEqual(
                self.with_dump(self.dump(order).data, samples),
                [(None, None, None), ("first", "a.js", 3), (None, None, None), ("first", "a.js", 4),
                 ("second", None, None)])

    def test_jitdump_on_another_clock_says_so(self):
        frames = self.with_dump(self.dump().data, [(11, 0)], monotonic=False)
        self.assertEqual(frames[0][0], "second")
        self.assertIn("record with -k mono", self.warnings("--symfs", "root"))

    def test_lines_as_v8_writes_them(self):
        for file, expected in [(b"a.js", ("f", "a.js", 4)), (b"\1\0\0\0stray", ("f", None, None))]:
            dump = Jitdump(padding=0xdeadbeef)
            dump.lines(START, CODE, [(CODE + 0x40, file, 3), (CODE + 0x48, file, 4)])
            dump.load(START, CODE, 16, "f")
            self.assertEqual(self.with_dump(dump.data, [(1, 8)]), [expected])
        self.assertIn("garbled line tables", self.warnings("--symfs", "root"))

    def test_lines_as_llvm_writes_them_and_as_they_are_specified(self):
        """One function that starts late would not show which it is."""
        for shift in [0x40, 0]:
            dump = Jitdump()
            for index, rows in enumerate([[(0x44, 3), (0x50, 4)], [(0, 7), (8, 8)]]):
                start = CODE + index * 0x100
                dump.lines(START, start, [(start + shift + at, b"a.c", line) for at, line in rows])
                dump.load(START, start, 0x100, "f", index)
            frames = self.with_dump(dump.data, [(1, 0x44), (2, 0x50), (3, 0x107), (4, 0x108)])
            self.assertEqual([line for _, _, line in frames], [3, 4, 7, 8])

    def test_lines_from_llvm(self):
        self.need("clang", "lli")
        self.put("hot.c", LOOPS)
        self.command("clang", "-g", "-O0", "-c", "-emit-llvm", "hot.c")
        self.unspool("record", "-e", "cpu-clock:u", "--", "lli", "-jit-kind=mcjit", "hot.bc")
        frames = [sample["frames"][0] for sample in self.samples("--lines") if sample["frames"]]
        lines = [frame.get("line") for frame in frames if frame["symbol"] == "main"]
        self.assertGreater(lines.count(7), max(10, 0.9 * len(lines)), lines)

    def test_damaged_jitdump(self):
        whole = self.dump().data
        for data, name, warning in [
                (whole[:-20], "first", ""), (b"text" * 20, None, "not a jitdump"),
                (whole + bytes(16), "second", f"damaged at offset {len(whole)}")]:
            self.assertEqual(self.with_dump(data, [(31, 0)])[0][0], name)
            self.assertIn(warning, self.warnings("--symfs", "root"))

    def node(self, *flags):
        """The innermost frames that are in the script's hot function."""
        self.need("node")
        self.put("hot.js", SCRIPT)
        result = self.unspool("record", "-e", "cpu-clock:u", "-g", "--", "node", *flags, "hot.js",
                              status=None)
        if result.returncode:
            self.unavailable("cannot sample here: " + result.stderr.decode())
        Path(f"/tmp/perf-{int(result.stdout)}.map").unlink(missing_ok=True)
        for dump in self.dir.glob("jit-*.dump"):
            dump.unlink()
        frames = [sample["frames"][0] for sample in self.samples("--lines") if sample["frames"]]
        frames = [frame for frame in frames if "spinning" in (frame["symbol"] or "")]
        self.assertGreater(len(frames), 10)
        return frames

    def test_node_map_is_saved_with_the_recording(self):
        self.assertIn("hot.js:1", self.node("--perf-basic-prof")[-1]["symbol"])

    def test_node_jitdump(self):
        """Lines are right or absent: node 20 garbles its tables."""
        files = {frame.get("file") for frame in self.node("--perf-prof")}
        self.assertLessEqual(files, {None, str(self.dir / "hot.js")})
