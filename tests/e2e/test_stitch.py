"""--stitch guesses only where the evidence is ample and all points one way."""
from support.program import symbols
from support.toy import PID, ToyTest

VIA_LEFT = ["leaf", "middle", "left", "main", "_start"]
VIA_RIGHT = ["leaf", "middle", "right", "main", "_start"]
DEEP = ["leaf"] * 3 + VIA_LEFT


class Stitch(ToyTest):
    def last(self, earlier, *flags, **sample):
        r = self.recording(dump=4096)
        for path in earlier:
            self.dump(r, path)
        self.dump(r, DEEP, **sample)
        return self.read(r, *flags)[-1]

    def test_the_guessed_frames_are_labelled(self):
        sample = self.last([VIA_LEFT] * 8, "--stitch")
        self.assertEqual((symbols(sample), sample["end"]), (DEEP, "root"))
        self.assertEqual([f["via"] for f in sample["frames"]],
                         ["sample"] + ["cfi"] * 4 + ["stitched"] * 3)

    def test_it_refuses(self):
        for name, sample in {
                "unasked": self.last([VIA_LEFT] * 8),
                "few sightings": self.last([VIA_LEFT] * 2, "--stitch"),
                "two ancestries": self.last([VIA_RIGHT] + [VIA_LEFT] * 20, "--stitch"),
                "another thread": self.last([VIA_LEFT] * 8, "--stitch", tid=PID + 1)}.items():
            with self.subTest(name):
                self.assertEqual((symbols(sample), sample["end"]), (DEEP[:5], "stack-truncated"))

    def test_guesses_are_never_stored(self):
        self.last([VIA_LEFT] * 8)
        self.unspool("export", "--format", "perf", "--stitch", "-o", "stored.data")
        self.assertEqual(self.samples("-i", "stored.data"), self.samples())
