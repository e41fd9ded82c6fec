"""Code that is not where its file put it."""
import shutil
import zipfile

from support.binaries import BASE, PID, Binary, NamesTest
from support.perfdata import USER
from support.sampled import RECORDERS, SampledTest

HUGE = 2 << 20


class Recorded(SampledTest):
    def setUp(self):
        super().setUp()
        self.places()

    def test_the_program_s_text_copied_to_anonymous_memory(self):
        for recorder in RECORDERS:
            self.record("./places", "own-text", recorder=recorder)
            self.assert_seen(";main;work")

    def test_a_library_s_text_is_told_from_code_that_takes_its_place(self):
        self.spinner("library.so", "first", "-shared", "-fPIC")
        self.record("./places", "library-text", "./library.so")
        self.assert_seen("main;main;first")
        for recorder in RECORDERS:
            self.record("./places", "after-library", "./library.so", recorder=recorder)
            self.assert_seen("run_generated;generated;work")

    def test_a_library_in_a_zip(self):
        (self.dir / "member.c").write_text("int member(int (*f)(void)) { return f() + 1; }")
        for recorder, flags in [("unspool", "none"), ("unspool", "sha1"), ("perf", "sha1")]:
            self.command("gcc", "-O2", "-shared", "-fPIC", f"-Wl,--build-id={flags}", "member.c",
                         "-o", "member.so")
            library = Binary(self, "member.so")
            with zipfile.ZipFile(self.dir / "app.apk", "w") as apk:
                # Two headers of 30 bytes and their names come before the library.
                apk.writestr("a", bytes(3 * 4096 - 2 * 30 - len("a") - len("lib.so")))
                apk.writestr("lib.so", library.path.read_bytes())
            offset = 3 * 4096 + library.symbols["member"] - library.address + library.offset
            self.record("./places", "member", "app.apk", offset, recorder=recorder)
            self.assert_seen("main;member;work")
            self.unspool("archive")
            (self.dir / "app.apk").unlink()
            if recorder == "unspool":
                self.assert_seen("main;member;work")
            shutil.rmtree(self.dir / ".debug")
            self.assert_seen("main;member;work", "-i", "perf.tar.zst")

    def test_code_generated_into_a_file(self):
        for how in ["deleted-file", "named-file"]:
            for recorder in RECORDERS:
                self.record("./places", how, recorder=recorder)
                self.assert_seen("main;run_generated;generated;work")


class Written(NamesTest):
    def test_huge_pages_in_a_process_that_was_found_running(self):
        """The file's mapping then ends where the copy begins."""
        self.put("padding.s", '.text\n.skip 5 << 20\n.section .note.GNU-stack,""\n')
        self.put("last.c", "int last(void) { return 1; }")
        self.command("gcc", "-shared", "padding.s", "last.c", "-o", "library.so")
        library, program = Binary(self, "library.so"), self.build()
        address = BASE + (1 << 30) + library.symbols["last"]
        first, copy = BASE + (1 << 30) + library.address, address // HUGE * HUGE - HUGE
        recording = program.record([])
        recording.mmap(PID, first, copy - first, library.path, library.offset, library.id)
        recording.mmap(PID, copy, 2 * HUGE, "/anon_hugepage (deleted)")
        recording.sample(PID, address, chain=[USER, address])
        self.assertEqual(self.names(recording), ["last"])
