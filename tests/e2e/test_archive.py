"""Archives give the same result anywhere, and cannot write outside their folder."""
import io
import shutil
import tarfile
from pathlib import Path

from support.binaries import BASE, PID, NamesTest, by_id
from support.perfdata import KERNEL, MODE_KERNEL, USER, Recording
from support.program import ROOT, symbols

TEXT, JIT = 0xffffffff81000000, 0x7f0000000000


def entry(name, kind=tarfile.REGTYPE, target="", size=0):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size = kind, target, size
    return info


class Archive(NamesTest):
    def setUp(self):
        super().setUp()
        (self.dir / "tmp").mkdir()

    def unspool(self, *arguments, **options):
        result = super().unspool(*arguments, env={"TMPDIR": str(self.dir / "tmp")}, **options)
        self.assertEqual(list((self.dir / "tmp").iterdir()), [])
        return result

    def system(self):
        """Writes perf.data, which needs a file of every kind from root/ and the cache."""
        app = self.build("-g", "-gsplit-dwarf", f"-fdebug-prefix-map={self.dir}=/build",
                         f"-fdebug-prefix-map={ROOT}=.")
        plain = self.build("-Wl,--build-id=none", output="plain")
        self.command("objcopy", "--only-keep-debug", "app", "app.debug")
        self.command("strip", "app")
        self.put("root/opt/my äpp", Path("app"))
        self.put("root/opt/plain", Path("plain"))
        self.put("root/usr/lib/debug" / by_id(app.id, ".debug"), Path("app.debug"))
        self.put("root/opt/app-other.dwo", Path("app-other.dwo"))
        self.put(f"root/tmp/perf-{PID}.map", f"{JIT:x} 10 generated\n")
        self.put(".debug" / by_id("5a" * 20) / "kallsyms", f"{TEXT:x} T _text\n")

        recording = app.record([app.symbols["hidden"]], "/opt/my äpp")
        recording.build_id("[kernel.kallsyms]", "5a" * 20, MODE_KERNEL)
        recording.kernel_mmap(TEXT, 1 << 20)
        recording.mmap(PID, JIT, 4096, "//anon")
        recording.mmap(PID, 1 << 20, 1 << 16, "/opt/plain")
        recording.sample(PID, TEXT, mode=MODE_KERNEL, chain=[
            KERNEL, TEXT, USER, JIT, (1 << 20) + plain.symbols["main"] + 1])
        dumps = recording.event("task-clock", user_regs=0xff0fff, stack=64)
        recording.mmap(PID, 2 << 20, 4096, "/opt/plain", build_id="11" * 20)
        recording.mmap(PID, 3 << 20, 4096, "/opt/my äpp", build_id="22" * 20)
        for pc in [2 << 20, 3 << 20]:
            recording.sample(PID, pc, regs={7: 0x7000, 8: pc}, stack=bytes(64), event=dumps)
        recording.write(self.dir / "perf.data")

    def check(self, samples):
        self.assertEqual([call["symbol"] for call in samples[0]["frames"][0]["inlined"]],
                         ["innermost", "middle"])
        self.assertEqual([symbols(sample) for sample in samples[:2]],
                         [["hidden"], ["_text", "generated", "main"]])
        self.assertEqual([sample["end"] for sample in samples[2:]], ["wrong-binary"] * 2)

    def test_same_result_without_the_machine(self):
        self.system()
        before = self.samples("--symfs", "root", "--lines")
        self.check(before)
        self.unspool("archive", "--symfs", "root", "--no-inline", "-o", "all.tar.zst")
        archive = self.dir / "all.tar.zst"
        self.assertEqual(archive.stat().st_mode & 0o777, 0o600)
        self.assertEqual(self.unspool("archive", "--symfs", "root", "-o", "-").stdout,
                         archive.read_bytes())
        for folder in ["root", ".debug"]:
            shutil.rmtree(self.dir / folder)
        (self.dir / "perf.data").unlink()
        self.assertEqual(self.samples("-i", "all.tar.zst", "--lines"), before)
        with archive.open("rb") as file:
            self.assertEqual(self.samples("-i", "-", "--lines", stdin=file), before)

    def test_stack_memory_is_left_out_unless_asked_for(self):
        self.need("zstd")
        app, secret = self.build(), b"PASSWORD=hunter2"
        recording, pc = Recording(), BASE + app.symbols["hidden"]
        recording.event(user_regs=0xff0fff, stack=64)
        recording.mmap(PID, BASE, 1 << 16, app.path, build_id=app.id)
        recording.mmap(PID, 1 << 20, 4096, "/opt/missing")
        caller = (BASE + app.symbols["main"] + 1).to_bytes(8, "little")
        for address in [pc, 1 << 20]:
            recording.sample(PID, address, regs={7: 0x7000, 8: address}, stack=caller + secret * 3)
        for pipe in [False, True]:
            recording.write(self.dir / "perf.data", pipe=pipe)
            for flags in [[], ["--keep-dumps"]]:
                notes = self.unspool("archive", *flags).stderr.decode()
                self.assertIn("/opt/missing is missing", notes)
                self.assertEqual("add --keep-dumps" in notes, not flags)
                unpacked = self.command("zstd", "-dc", "perf.tar.zst").stdout
                self.assertEqual(secret in unpacked, bool(flags))
                self.assertEqual(self.samples("-i", "perf.tar.zst"), self.samples())

    def test_rotated_files_are_joined(self):
        app = self.build()
        for number, name in enumerate(["main", "hidden"]):
            self.put(f"files/perf.data.202601010000000{number}",
                     app.record([app.symbols[name]]).to_bytes())
        self.unspool("archive", "-i", "files")
        app.path.unlink()
        self.assertEqual(sorted(symbols(sample) for sample in self.samples("-i", "perf.tar.zst")),
                         [["hidden"], ["main"]])

    def test_help_offers_no_filter(self):
        self.assertIn("--pid", self.text("report", "--help"))
        self.assertNotRegex(self.text("archive", "--help"), "--pid|--time|--event")

    def test_version_1_stays_readable(self):
        self.check(self.samples("-i", ROOT / "tests/fixtures/names/version-1.tar.zst", "--lines"))

    def test_files_of_this_machine_are_not_used(self):
        app = self.build()
        self.put("perf.data", app.record([app.symbols["main"]]).to_bytes())
        self.put("away", Path("app"))
        self.unspool("archive")
        self.put(".debug" / by_id(app.id) / "elf", (self.dir / "away").read_bytes())
        self.put("app", Path("away"))
        self.assertEqual(symbols(self.samples("-i", "perf.tar.zst")[0]), [None])

    def test_what_cannot_be_archived(self):
        Recording().write(self.dir / "perf.data")
        self.unspool("archive")
        for arguments, status, cause in [
                (["-i", "-"], 2, "must name a file"), (["--pid", "1"], 2, "whole recording"),
                (["-i", "perf.tar.zst", "-o", "again"], None, "an archive already"),
                (["-o", "/dev/full"], 1, "No space left")]:
            self.assertIn(cause, self.unspool("archive", *arguments, status=status).stderr.decode())

    def refusal(self, *entries, version=b"1\n"):
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w", format=tarfile.GNU_FORMAT) as tar:
            tar.addfile(entry("unspool-archive", size=len(version)), io.BytesIO(version))
            for info in entries:
                data.write(info.tobuf(tarfile.GNU_FORMAT))  # a header, whatever size it claims
        self.put("bad.tar", data.getvalue())
        return self.unspool("script", "-i", "bad.tar", status=1).stderr.decode()

    def test_entries_cannot_lead_out(self):
        outside = str(self.dir / "outside")
        for info in [entry("../../outside"), entry(outside), entry("root/../../../outside"),
                     entry("root/link", tarfile.SYMTYPE, str(self.dir)),
                     entry("root/link", tarfile.LNKTYPE, outside), entry("pipe", tarfile.FIFOTYPE)]:
            with self.subTest(info.name):
                self.assertIn("is not a plain file inside", self.refusal(entry("root/a/b"), info))
                self.assertFalse(Path(outside).exists())

    def test_other_faults_are_named(self):
        self.assertIn("archive of version 2", self.refusal(version=b"2\n"))
        self.assertIn("holds no recording", self.refusal())
        self.assertIn("more than 256 GiB", self.refusal(entry("perf.data", size=(256 << 30) + 1)))
        self.assertIn("File exists", self.refusal(entry("perf.data"), entry("perf.data")))
        self.assertIn("cannot read the archive", self.refusal(entry("perf.data", size=1 << 20)))
        self.assertIn("more than 64 folders deep", self.refusal(entry("d/" * 65 + "file")))
