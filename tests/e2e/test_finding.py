"""Where binaries and debug files are looked for, and which are refused."""
import os
import resource
import socket
import struct
import subprocess
import time
import urllib.request
from pathlib import Path

from support.binaries import BASE, PID, Binary, NamesTest, by_id
from support.perfdata import MODE_GUEST_USER, MODE_USER, USER, Recording


class Finding(NamesTest):
    def setUp(self):
        super().setUp()
        self.app = self.build("-g")
        self.contents = self.app.path.read_bytes()
        (self.dir / "root").mkdir()

    def name(self, *arguments, path="/opt/app", with_id=True, **options):
        recording = self.app.record([self.app.symbols["hidden"]], path, with_id)
        return self.names(recording, *arguments, **options)[0]

    def end(self, *arguments):
        """Why a stack in /opt/app stops."""
        recording, pc = Recording(), BASE + self.app.symbols["hidden"]
        recording.event(user_regs=0xff0fff, stack=64)
        recording.mmap(PID, BASE, 1 << 16, "/opt/app", build_id=self.app.id)
        recording.sample(PID, pc, regs={7: 0x7000, 8: pc}, stack=bytes(64))
        recording.write(self.dir / "perf.data")
        return self.samples(*arguments)[0]["end"]

    def split(self):
        """Leaves a stripped /opt/app under the root, and returns its debug file."""
        self.command("objcopy", "--only-keep-debug", "app", "app.debug")
        self.command("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
        self.put("root/opt/app", Path("app"))
        return (self.dir / "app.debug").read_bytes()

    def test_places_of_a_binary(self):
        self.assertIsNone(self.name("--symfs", "root"))
        folder = by_id(self.app.id)
        for place in ["root/opt/app", "root" / folder / "elf", "root/.debug" / folder / "elf",
                      ".debug" / folder / "elf"]:
            with self.subTest(place):
                self.put(place, self.contents)
                self.assertEqual(self.name("--symfs", "root"), "hidden")
                (self.dir / place).unlink()

    def test_old_cache_layout_and_padded_id(self):
        self.app = self.build("-Wl,--build-id=md5")
        self.put("cache" / by_id(self.app.id), Path("app"))
        self.app.id += "00" * 4
        self.assertEqual(self.name("--buildid-dir", "cache"), "hidden")

    def test_an_id_longer_than_a_recording_has_room_for(self):
        long_id = "c3" * 20 + "0123456789abcdef01234567"
        self.app = self.build("-g", f"-Wl,--build-id=0x{long_id}")
        self.app.id = long_id[:40]
        self.put("root/usr/lib/debug" / by_id(long_id, ".debug"), self.split())
        self.assertEqual(self.name("--symfs", "root"), "hidden")

    def test_mappings_as_perf_inject_leaves_them(self):
        """Labelled as a guest's, or with the flag of a build id and only zeros for it."""
        pc = BASE + self.app.symbols["hidden"]
        for mode, build_id in [(MODE_GUEST_USER, self.app.id), (MODE_USER, "00" * 20)]:
            recording = Recording()
            recording.mmap(PID, BASE, 1 << 16, self.app.path, build_id=build_id, mode=mode)
            recording.sample(PID, pc, chain=[USER, pc])
            self.assertEqual(self.names(recording), ["hidden"])

    def test_another_build_is_refused_but_the_cache_still_serves(self):
        self.build("-O1", output="rebuilt")
        self.assertEqual(self.end("--symfs", "root"), "no-binary")
        self.put("root/opt/app", Path("rebuilt"))
        self.assertIsNone(self.name("--symfs", "root"))
        self.assertEqual(self.end("--symfs", "root"), "wrong-binary")
        self.put(".debug" / by_id(self.app.id) / "elf", self.contents)
        self.assertEqual(self.name("--symfs", "root"), "hidden")

    def test_a_deleted_file_needs_its_build_id(self):
        self.assertEqual(self.name(path=f"{self.app.path} (deleted)"), "hidden")
        self.assertIsNone(self.name(path=f"{self.app.path} (deleted)", with_id=False))

    def test_paths_stay_under_symfs(self):
        (self.dir / "root/absolute").symlink_to(self.app.path)
        (self.dir / "root/relative").symlink_to("../app")
        (self.dir / "root/up").symlink_to("..")
        (self.dir / "root/loop").symlink_to("loop")
        for path in ["/../app", "/absolute", "/relative", "/up/app", "/loop", self.app.path]:
            with self.subTest(path):
                self.assertIsNone(self.name("--symfs", "root", path=path))

    def test_links_resolve_under_symfs(self):
        self.put("root/usr/lib/app é.1", self.contents)
        (self.dir / "root/lib").symlink_to("/usr/lib")
        (self.dir / "root/usr/lib/app").symlink_to("../../../../lib/app é.1")
        self.assertEqual(self.name("--symfs", "root/", path="/lib/./app"), "hidden")

    def test_what_is_no_binary_is_passed_over(self):
        os.mkfifo(self.dir / "fifo")
        self.put("text", "#!/bin/sh\n")
        self.put("empty", "")
        self.put("cut", self.contents[:40])
        for name in ["fifo", "text", "empty", "cut", "root", "/dev/null", "x" * 5000]:
            with self.subTest(name[:10]):
                self.assertIsNone(self.name(path=self.dir / name, with_id=False, timeout=60))

    def test_options_that_name_nothing_are_errors(self):
        self.name()
        for flag in ["--symfs", "--kallsyms", "--vmlinux"]:
            message = self.unspool("script", flag, "absent", status=1).stderr
            self.assertIn(b"absent: No such file", message)

    def test_places_of_a_debug_file(self):
        debug = self.split()
        self.assertIsNone(self.name("--symfs", "root"))
        for place in ["root/usr/lib/debug" / by_id(self.app.id, ".debug"), "root/opt/app.debug",
                      "root/opt/.debug/app.debug", "root/usr/lib/debug/opt/app.debug",
                      "root/usr/lib/debug/opt/app", ".debug" / by_id(self.app.id) / "debug"]:
            with self.subTest(place):
                self.put(place, debug)
                self.assertEqual(self.name("--symfs", "root"), "hidden")
                self.put(place, debug.replace(bytes.fromhex(self.app.id), bytes(range(20))))
                self.assertIsNone(self.name("--symfs", "root"))

    def test_without_a_build_id_the_checksum_decides(self):
        self.app = self.build("-g", "-Wl,--build-id=none")
        debug = self.split()
        self.put("root/opt/app.debug", debug)
        self.assertEqual(self.name("--symfs", "root"), "hidden")
        self.put("root/opt/app.debug", debug + b"\0")
        self.assertIsNone(self.name("--symfs", "root"))

    def test_more_binaries_than_descriptors(self):
        recording, address = Recording(), BASE + self.app.symbols["hidden"]
        for pid in range(1, 301):
            os.link(self.app.path, self.dir / f"copy{pid}")
            recording.mmap(pid, BASE, 1 << 16, self.dir / f"copy{pid}")
            recording.sample(pid, address, chain=[USER, address])
        names = self.names(recording, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (32, 32)))
        self.assertEqual(names, ["hidden"] * 300)

    def serve(self, folder):
        """Starts debuginfod, and returns its address once it has the program."""
        self.need("debuginfod")
        shim = self.build("-shared", "-fPIC", output="loopback.so", sources=["loopback.c"])
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        server = subprocess.Popen(["debuginfod", "-F", "-d", ":memory:", "-p", str(port), folder],
                                  cwd=self.dir,
                                  env={"PATH": os.environ["PATH"], "LD_PRELOAD": str(shim.path)},
                                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        url = f"http://127.0.0.1:{port}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for kind in ["executable", "debuginfo"]:
            for _ in range(600):
                try:
                    direct.open(f"{url}/buildid/{self.app.id}/{kind}").close()
                    break
                except OSError:
                    time.sleep(0.1)
        return url

    def test_debuginfod(self):
        self.put("served/app.debug", self.split())
        self.put("served/app", Path("root/opt/app"))
        url = self.serve("served")
        self.assertIsNone(self.name())
        self.assertEqual(self.name(env={"DEBUGINFOD_URLS": url}), "hidden")


class Vdso(NamesTest):
    def vdso(self, compiler, salt):
        """Puts a library under the root, with the notes that a kernel gives its vDSO."""
        def note(kind, data):
            return struct.pack("<3I8s", 6, len(data), kind, b"Linux") + data + bytes(-len(data) % 4)
        self.put("notes", note(0, struct.pack("<I", 0x060100)) + note(0x100, salt + b"\0"))
        self.put("notes.s", '.section .note.Linux,"a",%note\n.balign 4\n.incbin "notes"\n')
        library = self.build("-shared", "-nostdlib", "-fPIC", "notes.s", compiler=compiler,
                             output="vdso", sources=["other.c"])
        self.put("root" / by_id(library.id) / "vdso", Path("vdso"))
        return library

    def name(self, library, recorded_id, kernel="6.1.0-1-amd64"):
        recording, address = Recording(kernel=kernel), BASE + library.symbols["other_unit"]
        if recorded_id:
            recording.build_id("[vdso]", recorded_id)
        recording.mmap(PID, BASE, 1 << 16, "[vdso]")
        recording.sample(PID, address, chain=[USER, address])
        return self.names(recording, "--symfs", "root")[0]

    def test_a_32_bit_task_does_not_get_the_64_bit_vdso(self):
        wide = self.vdso("x86_64-linux-gnu-gcc", b"6.1.0-1-amd64")
        self.assertIsNone(self.name(wide, wide.id))
        other = self.vdso("i686-linux-gnu-gcc", b"6.1.0-1-686")
        self.assertEqual(self.name(other, other.id), "other_unit")
        self.assertIsNone(self.name(other, wide.id))
        narrow = self.vdso("i686-linux-gnu-gcc", b"6.1.0-1-amd64")
        self.assertEqual(self.name(narrow, wide.id), "other_unit")

    def test_the_version_serves_only_if_one_vdso_has_it(self):
        plain = self.vdso("i686-linux-gnu-gcc", b"")
        self.assertIsNone(self.name(plain, None, kernel="6.1.1"))
        self.assertEqual(self.name(plain, None, kernel="6.1.0-x"), "other_unit")
        self.vdso("i686-linux-gnu-gcc", b"6.1.0-x")
        self.assertIsNone(self.name(plain, None, kernel="6.1.0-x"))

    def test_this_kernels_vdso_needs_its_build_id(self):
        line = next(line for line in Path("/proc/self/maps").read_text().splitlines()
                    if line.endswith("[vdso]"))
        start, end = (int(number, 16) for number in line.split()[0].split("-"))
        with open("/proc/self/mem", "rb", buffering=0) as memory:
            memory.seek(start)
            own = Binary(self, self.put("vdso", memory.read(end - start)))
        address = start + next(at for name, at in own.symbols.items() if "clock_getres" in name)
        for build_id, found in [(own.id, True), ("ab" * 20, False), (None, False)]:
            recording = Recording(os.uname().machine, kernel=os.uname().release)
            recording.mmap(PID, start, end - start, "[vdso]", build_id=build_id)
            recording.sample(PID, address, chain=[USER, address])
            self.assertEqual("clock_getres" in str(self.names(recording)), found)
