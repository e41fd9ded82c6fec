"""What `make install` gives, used from outside the checkout."""
import platform
import re

from support.program import BUILD, ROOT
from support.toy import ToyTest

CLIENT = ROOT / "tests/library/client.c"
CLIENT_PRINTS = """\
toy cpu-clock x86_64 5000000: leaf/sample middle/cfi left/cfi main/cfi _start/cfi root
late export 5
export 0
unknown option 5
absent 2
"""


class Installed(ToyTest):
    def setUp(self):
        super().setUp()
        self.command("cmake", "--install", BUILD, "--prefix", "/opt/u", env={"DESTDIR": self.dir})
        self.prefix = self.dir / "opt/u"
        self.lib = next(self.prefix.rglob("libunspool.so")).parent
        self.env = {"PKG_CONFIG_PATH": self.lib / "pkgconfig", "LD_LIBRARY_PATH": self.lib}
        recording = self.recording(dump=8192)
        self.dump(recording, ["leaf", "middle", "left", "main", "_start"])
        recording.write(self.dir / "perf.data")

    def build_and_run(self, package, *compiler):
        flags = self.command("pkg-config", "--cflags", "--libs", package, env=self.env).stdout
        self.command(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-o", "client",
                     *flags.split())
        return self.command("./client", env=self.env).stdout.decode()

    def test_a_client_builds_as_c_and_as_cxx(self):
        for compiler in ["cc", "-std=c99"], ["c++", "-x", "c++"]:
            self.assertEqual(self.build_and_run("unspool", *compiler, CLIENT), CLIENT_PRINTS)
        self.assertEqual((self.dir / "folded").read_text(),
                         "toy;_start;main;left;middle;leaf 1000\n")

    def test_a_client_builds_with_cmake(self):
        (self.dir / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.21)\nproject(c C)\nfind_package(unspool REQUIRED)\n"
            f'add_executable(c "{CLIENT}")\ntarget_link_libraries(c unspool::unspool)\n')
        self.command("cmake", "-GNinja", "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.command("cmake", "--build", "out")
        self.assertEqual(self.command("out/c").stdout.decode(), CLIENT_PRINTS)

    def test_the_examples(self):
        self.assertEqual(self.build_and_run("unspool", "cc", ROOT / "examples/top.c").split(),
                         ["1", "leaf"])
        self.assertIn("main", self.build_and_run("unspool-unwind", "cc", "-rdynamic",
                                                 ROOT / "examples/backtrace.c"))

    def test_the_libraries_neither_print_nor_exit_nor_keep_globals(self):
        listing = self.command("nm", "-f", "sysv", self.lib / "libunspool.a").stdout.decode()
        self.assertIn("us_pipeline_create", listing)
        self.assertEqual(re.findall(r"^(\S+) *\|.*\|(?:\.data|\.bss|\*COM\*)$", listing, re.M), [])
        forbidden = r"^(stdout|stderr|printf|puts|perror|exit|abort) *\|.*UND"
        self.assertEqual(re.findall(forbidden, listing, re.M), [])

    def test_the_abi_is_that_of_the_baseline(self):
        self.need("abidiff")
        if platform.machine() != "x86_64":
            self.unavailable("the baseline describes x86-64")
        for name in "libunspool", "libunspool-unwind":
            result = self.command("abidiff", "--no-added-syms", "--exported-interfaces-only",
                                  "--headers-dir2", self.prefix / "include/unspool",
                                  "--drop-private-types", ROOT / f"tests/abi/{name}.abi",
                                  self.lib / f"{name}.so", status=None)
            self.assertEqual(result.returncode, 0, result.stdout.decode() + result.stderr.decode())

    def test_the_manual_and_the_completions(self):
        self.need("groff", "zsh")
        share = self.prefix / "share"
        page = self.command("groff", "-man", "-ww", "-Tascii", "-P-cbou",
                            share / "man/man1/unspool.1")
        self.assertEqual(page.stderr, b"")
        self.assertIn(b"--buildid-dir DIR", page.stdout)
        offered = self.command("bash", "-c", f". {share}/bash-completion/completions/unspool; "
                               "COMP_WORDS=(unspool script --no-); COMP_CWORD=2; _unspool; "
                               'echo "${COMPREPLY[@]}"')
        self.assertEqual(offered.stdout, b"--no-inline --no-demangle\n")
        self.command("zsh", "-n", share / "zsh/vendor-completions/_unspool")
