"""What recording leaves in the build-id cache, and what pruning takes away."""
import re

from support.sampled import SampledTest

MEGABYTE = 1 << 20


class Cache(SampledTest):
    def record_build(self, name, **options):
        """Records a program of a megabyte into NAME.data, and deletes it."""
        self.spinner(name, name, f"-DBALLAST={MEGABYTE + sum(name.encode())}", milliseconds=60)
        notes = self.record(f"./{name}", output=f"{name}.data", **options)
        (self.dir / name).unlink()
        return notes

    def saved(self):
        folder = self.dir / ".debug" / self.dir.relative_to("/")
        return sorted(path.parent.parent.name for path in folder.glob("*/*/elf"))

    def test_what_was_copied_is_said(self):
        copied = re.search(r"copied \d+ .* \(([\d.]+) MB\)", self.record_build("one"))
        self.assertGreaterEqual(float(copied[1]), 1)
        # By chance this run may be the first to sample the vDSO or the kernel.
        ids = self.dir / ".debug/.build-id"
        before = set(ids.glob("*/*"))
        said = "copied" in self.record_build("one")
        self.assertEqual(said, set(ids.glob("*/*")) != before)
        self.assertEqual(self.saved(), ["one"])

    def test_only_a_file_that_cannot_be_written_is_linked(self):
        for name, mode in [("writable", 0o755), ("fixed", 0o555), ("privileged", 0o2555)]:
            self.spinner(name, name, milliseconds=60)
            (self.dir / name).chmod(mode)
            self.record(f"./{name}")
            self.assertEqual((self.dir / name).stat().st_nlink, 2 if name == "fixed" else 1)
        self.assertEqual(self.saved(), ["fixed", "privileged", "writable"])

    def test_pruning_spares_what_is_needed_and_what_is_perf_s(self):
        for name in ["gone", "kept", "moved", "renamed"]:
            self.record_build(name)
        self.record_build("perfs", recorder="perf")
        self.command("sh", "-c", "rm gone.data perfs.data; mv renamed.data other; "
                     "mkdir away; mv moved.data away")
        self.assertRegex(self.text("cache"), r"saved +\d")
        self.assertEqual(len(self.saved()), 5)
        self.unspool("cache", "--keep", "away/moved.data", "--prune")
        self.assertEqual(self.saved(), ["kept", "moved", "perfs", "renamed"])
        self.assert_seen("main;renamed", "-i", "other", least=5)

    def test_the_cap_drops_the_oldest_that_nothing_needs(self):
        self.record_build("kept")
        size = float(re.search(r"saved +([\d.]+)", self.text("cache"))[1]) * 1e6
        self.unspool("cache", "--max-size", f"{int(size + 2.6 * MEGABYTE)}B")
        for name in ["one", "two", "three"]:
            self.record_build(name)
            (self.dir / f"{name}.data").unlink()
        self.assertEqual(self.saved(), ["kept", "three", "two"])
        self.unspool("cache", "--max-size", "1B")
        self.assertEqual(self.saved(), ["kept"])

    def test_rotated_files_and_windows_keep_their_binaries(self):
        for name, flags in [("rotated", ["--switch-output", "signal"]),
                            ("window", ["--keep", "9s"])]:
            self.record_build(name, flags=flags)
        for pathless in (self.dir / ".debug/unspool").glob("0-0-*"):
            pathless.unlink()
        self.unspool("cache", "--prune")
        self.assertEqual(self.saved(), ["rotated", "window"])
        self.command("sh", "-c", "rm *.data*")
        self.unspool("cache", "--prune")
        self.assertEqual(self.saved(), [])
