"""`unspool check`, and the line that points to it."""
import json

from support.perfdata import BASIC, KERNEL, MODE_KERNEL, USER
from support.toy import BASE, PID, TOOLS, ToyTest

WHOLE = ["leaf", "middle", "left", "main", "_start"]


class Check(ToyTest):
    def check(self, recording):
        recording.write(self.dir / "perf.data")
        return json.loads(self.text("check", "--json"))

    def test_a_sample_inside_an_exec_is_not_broken(self):
        r = self.recording(dump=8192)
        kernel, gone = 2**64 - 2**30, 0x7f0000001234
        r.sample(PID, kernel, chain=[KERNEL, kernel, USER, gone], regs={7: 0x7000, 8: gone},
                 mode=MODE_KERNEL)
        r.sample(PID, gone, chain=[USER, gone], regs={7: 0x7000, 8: gone})
        self.assertEqual([s["end"] for s in self.read(r)], ["no-stack", "unmapped"])

    def test_problems_are_grouped_largest_first_with_their_cure(self):
        r = self.recording(dump=8192)
        r.mmap(PID, 0x900000, 0x1000, "/none/libgone.so", build_id="ab" * 20)
        r.lost(4)
        self.dump(r, WHOLE)
        for _ in range(3):
            self.dump(r, ["leaf"] * 8 + WHOLE)
        for _ in range(2):
            r.sample(PID, 0x900010, regs={7: 0x7000, 8: 0x900010}, stack=bytes(64))
        result = self.check(r)
        self.assertEqual((result["schema"], result["samples"], result["lost"]), (1, 6, 4))
        self.assertEqual({end: count for end, count in result["ends"].items() if count},
                         {"root": 1, "stack-truncated": 3, "no-binary": 2})
        truncated, missing = result["problems"]
        self.assertIn("--call-graph dwarf,13312,", truncated["advice"])
        self.assertEqual((missing["end"], missing["dso"]), ("no-binary", "/none/libgone.so"))
        self.assertIn("ab" * 20, missing["advice"])
        text = self.text("check")
        self.assertIn("1 of 6 stacks are whole (16.7%)", text)
        self.assertIn("no-binary, 2 samples, in /none/libgone.so", text)

    def test_only_code_without_frame_pointers_is_told_to_add_them(self):
        for flag, told in ("-fno-omit-frame-pointer", False), ("-fomit-frame-pointer", True):
            (self.dir / "app.c").write_text("void leaf(void) {}\n" + "".join(
                f"int f{n}(void (*f)(void)) {{ f(); f(); return {n}; }}\n" for n in range(9)))
            self.command(TOOLS + "gcc", "-O2", flag, "-nostdlib", "-static", "-Wl,-e,f8", "app.c",
                         "-Wl,--eh-frame-hdr", "-o", "toy")
            r = self.recording()
            r.sample(PID, BASE + 0x1000, chain=[USER, BASE + 0x1000, 0x12345])
            problem, = self.check(r)["problems"]
            self.assertEqual((problem["end"], "-fno-omit" in problem["advice"]),
                             ("chain-end", told))

    def test_the_advised_dump_is_enough(self):
        r = self.recording(dump=13312)
        self.dump(r, ["leaf"] * 8 + WHOLE)
        self.assertEqual(self.check(r)["problems"], [])

    def test_a_recording_without_stacks_is_told_so(self):
        r = self.recording(fields=BASIC)
        r.sample(PID, self.at["leaf"])
        self.assertIn("no call stacks", self.check(r)["problems"][0]["advice"])

    def test_other_commands_point_to_check_above_one_percent(self):
        for whole, pointed in (99, False), (98, True):
            r = self.recording(dump=8192)
            for path in [WHOLE] * whole + [["leaf"] * 8 + WHOLE]:
                self.dump(r, path)
            r.write(self.dir / "perf.data")
            self.assertEqual(b"unspool check" in self.unspool("script").stderr, pointed)
            self.assertEqual(self.unspool("script", "-q").stderr, b"")
