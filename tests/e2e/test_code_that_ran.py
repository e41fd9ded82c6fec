"""Names are those of the code that ran, whatever has become of its files since."""
import json
import os
import shutil

from support.program import UNSPOOL
from support.sampled import SampledTest

NO_ID = "-Wl,--build-id=none"
NOBODY = 65534


class Binaries(SampledTest):
    def test_a_binary_without_a_build_id_outlasts_a_rebuild(self):
        self.spinner("app", "first", NO_ID)
        self.record("./app")
        self.spinner("app", "other", NO_ID)
        self.assert_seen("main;first")
        self.unspool("archive")
        shutil.rmtree(self.dir / ".debug")
        self.assert_seen("main;first", "-i", "perf.tar.zst")
        self.assert_never_seen("other")

    def test_every_command_tells_of_a_binary_that_is_lost(self):
        self.spinner("app", "first")
        self.spinner("next", "other", milliseconds=60)
        self.record("./app")
        shutil.rmtree(self.dir / ".debug")
        app = str(self.dir / "app")
        for change, end, cause in [("mv next app", "wrong-binary", "is not the file that ran"),
                                   ("rm app", "no-binary", "is missing")]:
            self.command("sh", "-c", change)
            problems = json.loads(self.text("check", "--json"))["problems"]
            self.assertIn((end, app), [(it["end"], it.get("dso")) for it in problems])
            self.assertIn(f"without names in {app}", self.text("check"))
            self.assertIn(f"{app} {cause}", self.unspool("archive").stderr.decode())
            self.assertRegex(self.unspool("report").stderr.decode(), "`unspool check`")

    def test_reading_does_not_go_through_a_saved_binary_to_identify_it(self):
        self.spinner("app", "first", NO_ID, "-DBALLAST=100000")
        self.record("./app")
        self.assertEqual(self.unspool("script").stderr, b"")
        saved, = (self.dir / ".debug").glob("**/app/*/elf")
        saved.write_bytes(saved.read_bytes().replace(bytes(50000), b"x" * 50000, 1))
        (self.dir / "app").unlink()
        self.assert_seen("main;first")
        saved.write_bytes(saved.read_bytes() + b"another size")
        self.assert_never_seen("first")

    def test_perf_still_names_such_a_binary(self):
        self.need("perf")
        self.spinner("app", "first", NO_ID)
        self.record("./app")
        self.assertIn(b"first", self.command("perf", "script", "-F", "ip,sym").stdout)

    def test_a_rebuild_after_perf_is_not_trusted(self):
        self.spinner("app", "first", NO_ID)
        self.spinner("next", "other", NO_ID)
        self.record("./app", recorder="perf")
        self.assert_seen("main;first")
        for change in ["cp -p next app", "rm app; cp next app"]:
            self.command("sh", "-c", change)
            self.assert_never_seen("other")
            self.assertIn("wrong-binary", {sample["end"] for sample in self.samples()})
        self.assert_seen("main;other", "--symfs", "/")

    def test_a_library_replaced_under_perf_does_not_lend_its_names(self):
        self.places()
        self.spinner("one.so", "first", "-shared", "-fPIC", milliseconds=200)
        self.spinner("two.so", "other", "-shared", "-fPIC", milliseconds=60)
        self.record("./places", "plugins", "one.so", "two.so", recorder="perf")
        self.unspool("archive", "--keep-dumps")
        for source in ["perf.data", "perf.tar.zst"]:
            samples = [sample for sample in self.samples("-i", source)
                       if sample["frames"] and sample["frames"][0]["dso"].endswith("plugin.so")]
            names = [sample["frames"][0]["symbol"] for sample in samples]
            self.assertEqual((names[0], names[-1]), (None, "other"))
            self.assertGreater(names.count(None), names.count("other"))
            self.assertEqual(samples[0]["end"], "wrong-binary")

    def test_a_copy_of_the_same_build_is_still_trusted(self):
        self.spinner("app", "first")
        self.record("./app", recorder="perf")
        self.command("sh", "-c", "cp app new; mv new app; cp perf.data copy.data")
        for source in ["perf.data", "copy.data"]:
            self.assert_seen("main;first", "-i", source)

    def test_binaries_that_are_overwritten_in_place_are_saved(self):
        for flags in [(), (NO_ID,)]:
            self.spinner("one", "first", *flags, milliseconds=300)
            self.spinner("two", "other", *flags, "-DBALLAST=100000", milliseconds=300)
            notes = self.record("sh", "-c", "cp two app; ./app; cp one app; ./app; : > app")
            self.assertNotIn("lost if", notes)
            self.assert_seen("main;first")
            self.assert_seen("main;other")

    def test_the_cache_keeps_the_richest_form_of_a_build(self):
        self.spinner("app", "first")
        self.command("strip", "-o", "shipped", "app")
        self.record("./shipped")
        self.record("./app")
        (self.dir / "app").unlink()
        self.assert_seen("main;first")

    def test_a_linked_debug_file_is_saved(self):
        for flags in [(), (NO_ID,)]:
            self.spinner("app", "first", "-g", *flags)
            self.command("objcopy", "--only-keep-debug", "app", "app.debug")
            self.command("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
            self.record("./app")
            self.command("rm", "app", "app.debug")
            self.assert_seen("main;first")

    def test_the_recorder_lets_go_of_what_has_ended(self):
        """The shell's parent is the recorder."""
        self.places()
        self.spinner("big", "first", "-DBALLAST=40000000", milliseconds=200)
        self.record("sh", "-c", """
            held() { (cd /proc/$PPID; cat maps; ls -l fd) | grep -Ec "/big|/perf-.*map"; }
            ./big; ./places jit generated; rm big
            for try in $(seq 300); do [ $(held) = 0 ] && exit; ./places; sleep 0.1; done; exit 1""")
        self.assert_seen("main;first")

    def test_programs_that_are_deleted_within_milliseconds_are_saved(self):
        self.places()
        self.spinner("app", "first", NO_ID, milliseconds=2)
        names = [f"./app-{number}" for number in range(150)]
        for name in names:
            (self.dir / name).write_bytes((self.dir / "app").read_bytes() + name.encode())
            (self.dir / name).chmod(0o755)
        self.record("./places", "programs", *names)
        names = [frame["symbol"] for sample in self.samples() for frame in sample["frames"][:1]
                 if "/app-" in frame["dso"]]
        self.assertGreater(names.count("first"), max(20, 0.7 * len(names)))

    def test_a_loop_of_builds_does_not_fill_its_disk(self):
        """More than the disk holds is linked, run and deleted, with the cache on that disk."""
        if os.geteuid():
            self.unavailable("mounting a small file system needs root")
        self.spinner("app", "first", NO_ID, "-DBALLAST=1000000", milliseconds=50)
        (self.dir / "loop").write_text("""for n in $(seq 40); do
            { cat app && echo $n; } >disk/$n || exit; chmod +x disk/$n; disk/$n; rm disk/$n
        done""")
        (self.dir / "disk").mkdir()
        notes = self.command(
            "unshare", "--mount", "sh", "-c", "mount -t tmpfs -o size=32m none disk && "
            f"HOME=$PWD/disk {UNSPOOL} record -e cpu-clock:u sh loop").stderr.decode()
        self.assertIn("is nearly full", notes)


class JitFiles(SampledTest):
    def setUp(self):
        super().setUp()
        self.places()

    def test_a_recording_keeps_its_names(self):
        self.record("./places", "jit", "original")
        self.maps[0].write_text("10000000 8 imposter\n")
        self.assert_seen("original;work")
        self.unspool("archive")
        shutil.rmtree(self.dir / ".debug")
        self.assert_seen("original;work", "-i", "perf.tar.zst")
        self.assert_never_seen("imposter")

    def test_code_keeps_its_name_when_other_code_takes_its_place(self):
        self.record("./places", "reuse", *["earlier"] * 8, *["later"] * 2)
        self.unspool("archive")
        for source in ["perf.data", "perf.tar.zst"]:
            self.assert_seen("earlier;work", "-i", source, least=100)
            self.assert_seen("later;work", "-i", source, least=50)

    def test_a_later_process_with_the_same_pid_changes_nothing(self):
        if os.geteuid():
            self.unavailable("a namespace for pids needs root")
        for name in ["earlier", "later"]:
            self.command("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                         f"rm $({UNSPOOL} record -e cpu-clock:u -o {name} ./places jit {name})")
        self.assert_seen("earlier;work", "-i", "earlier")
        self.assert_seen("later;work", "-i", "later")

    def test_a_map_that_changes_after_perf_is_not_used(self):
        self.record("./places", "jit", "original", recorder="perf")
        self.assert_seen("original;work")
        self.maps[0].write_text("10000000 8 imposter\n")
        self.assert_never_seen("imposter")
        self.assertIn(b"changed after the recording", self.unspool("script").stderr)

    def test_a_file_that_is_not_the_process_s_own_is_not_used(self):
        (self.dir / "secret").write_text("10000000 8 imposter\n")
        plantings = {"is not a regular file": "ln -s $PWD/secret new",
                     "is a hard link": "ln secret new",
                     "is older than its process": "cp secret new; touch -d '1 hour ago' new"}
        if not os.geteuid():
            plantings["belongs to another user"] = f"cp secret new; chown {NOBODY} new"
        for cause, planting in plantings.items():
            for recorder in ["unspool", "perf"]:
                with self.subTest(cause=cause, recorder=recorder):
                    self.record("./places", "jit", "original", f"{planting}; mv new $MAP",
                                recorder=recorder)
                    self.assert_never_seen("imposter")
                    if recorder == "perf":
                        self.assertIn(cause, self.unspool("script").stderr.decode())
        saved = [path for path in (self.dir / ".debug").rglob("*.map") if path.is_file()]
        self.assertFalse(any(b"imposter" in path.read_bytes() for path in saved))
