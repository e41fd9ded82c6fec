"""What earlier versions stored opens whole. Each fixture is a home folder after `record` and
`archive` of fixtures/stored/app.c, without the program and its JIT map."""
import shutil

from support.program import ROOT
from support.sampled import SampledTest


class Stored(SampledTest):
    def check(self, *arguments):
        self.assertEqual(self.unspool("script", *arguments).stderr, b"")
        samples = self.samples("--lines", *arguments)
        self.assertEqual({(sample["end"], sample["frames"][0]["file"]) for sample in samples},
                         {("root", "/opt/app.c")})
        self.assert_seen("_start;generated;work", *arguments, least=len(samples))

    def open_home(self, name):
        self.command("tar", "-xf", ROOT / f"tests/fixtures/stored/{name}.tar.gz")
        self.check()
        self.unspool("archive", "-o", "again.tar.zst")
        shutil.move(self.dir / ".debug", self.dir / "cache")
        self.check("-i", "perf.tar.zst")
        self.check("-i", "again.tar.zst")

    def test_the_first_release_s_recording_cache_and_archive(self):
        self.open_home("release-0.1.0")
        self.unspool("cache", "--prune", "--buildid-dir", "cache")
        self.check("--buildid-dir", "cache")

    def test_version_1_of_the_mapping_note(self):
        self.open_home("mapping-note-1")
        self.unspool("cache", "--keep", "perf.data", "--prune", "--buildid-dir", "cache")
        self.check("--buildid-dir", "cache")
