"""Inlined calls and source lines, held against llvm-symbolizer at every address."""
import json
import os
import shutil
from pathlib import Path

from support.binaries import SOURCES, Binary, NamesTest

GO = """package main

var sink int

func inner(n int) int { sink += n; return sink * 3 }

//go:noinline
func outer(n int) int { return inner(n) + inner(sink) }

func main() { sink = outer(sink) }
"""

RUST = """#[inline(always)]
fn inner(n: usize) -> usize { unsafe { std::ptr::read_volatile(&n) * 3 } }
#[inline(never)]
fn outer(n: usize) -> usize { inner(n) + 1 }
fn main() { std::process::exit(outer(std::env::args().count()) as i32) }
"""


def place(function, file, line):
    return function, os.path.normpath(file) if line else 0, line or 0


class Source(NamesTest):
    def compile(self, *flags, compiler="gcc", other=None):
        """`other` is another compiler for the C unit."""
        self.need(compiler, other or compiler)
        for name, tool in [("calls.cc", compiler), ("other.c", other or compiler)]:
            self.command(tool, "-O2", "-g", "-ffunction-sections", "-fno-exceptions", "-c", *flags,
                         SOURCES / name)
        return self.build("calls.o", "other.o", "-Wl,--gc-sections", *flags, compiler=compiler,
                          sources=[])

    def expected(self, app, addresses):
        self.need("llvm-symbolizer")
        answers = self.command("llvm-symbolizer", "--no-demangle", "--output-style=JSON", "-e",
                               app.path, input="\n".join(map(hex, addresses)).encode()).stdout
        result = []
        for answer in answers.splitlines():
            *inlined, last = json.loads(answer)["Symbol"]
            result.append([place(f["FunctionName"], f["FileName"], f["Line"])
                           for f in [*inlined, {**last, "FunctionName": ""}]])
        self.assertTrue(any(len(frames) > 1 for frames in result))
        return result

    def found(self, app, addresses, arch="x86_64"):
        return [[place(f["symbol"], f.get("file"), f.get("line") or 0)
                 for f in [*frame.get("inlined", []), {**frame, "symbol": ""}]]
                for frame in self.frames(app.record(addresses, arch=arch), "--lines",
                                         "--no-demangle")]

    def check(self, app, expected=None, addresses=None, arch="x86_64"):
        addresses = addresses or app.addresses()
        found = self.found(app, addresses, arch)
        for address, ours, theirs in zip(addresses, found,
                                         expected or self.expected(app, addresses), strict=True):
            self.assertEqual(ours, theirs, hex(address))
        self.assertEqual(self.warnings(), "")

    def test_names_and_lines_of_a_known_call(self):
        app = self.build("-g")
        frame = self.frames(app.record([app.symbols["hidden"]]), "--lines")[0]
        self.assertEqual([(f["symbol"], f["file"], f["line"]) for f in [*frame["inlined"], frame]],
                         [(name, str(SOURCES / "other.c"), line)
                          for name, line in [("innermost", 6), ("middle", 12), ("hidden", 17)]])

    def test_calls_past_the_depth_limit_are_left_out(self):
        inline = "static inline __attribute__((always_inline)) int"
        self.put("deep.c", f"volatile int cell; {inline} f300(void) {{ return cell; }}\n" + "".join(
            f"{inline} f{n}(void) {{ return f{n + 1}(); }}\n" for n in range(299, 0, -1))
            + "int main(void) { return f1(); }")
        app = self.build("-g", "deep.c", compiler="clang", sources=[])
        frame = self.frames(app.record([app.symbols["main"]]), "--lines")[0]
        self.assertEqual([call["symbol"] for call in frame["inlined"]],
                         [f"f{n}" for n in range(255, 0, -1)])

    def test_compilers_and_versions(self):
        self.need("ld.lld")
        for compiler, *flags in [
                ("gcc", "-gdwarf-2"), ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("gcc", "-flto"),
                ("gcc", "-gdwarf64"), ("gcc", "-gdwarf-5", "-fdebug-types-section"),
                ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5", "-fuse-ld=lld")]:
            with self.subTest(compiler=compiler, flags=flags):
                self.check(self.compile(*flags, compiler=compiler))

    def test_only_some_units_are_in_the_address_table(self):
        self.check(self.compile(other="clang"))

    def test_big_endian_and_32_bit(self):
        app = self.build("-g", compiler="powerpc-linux-gnu-gcc")
        self.check(app, addresses=app.addresses(step=4), arch="ppc")

    def test_compressed_sections(self):
        app = self.compile()
        expected = self.expected(app, app.addresses())
        shutil.copy(app.path, self.dir / "plain")
        for method in ["zlib", "zlib-gnu", "zstd"]:
            with self.subTest(method):
                self.command("objcopy", f"--compress-debug-sections={method}", "plain", "app")
                self.assertLess(app.path.stat().st_size, (self.dir / "plain").stat().st_size)
                self.check(app, expected)

    def test_split_units(self):
        self.need("llvm-dwp")
        for compiler, version in [("gcc", 4), ("gcc", 5), ("clang", 4), ("clang", 5)]:
            with self.subTest(compiler=compiler, version=version):
                whole = self.compile(f"-gdwarf-{version}", compiler=compiler)
                expected = self.expected(whole, whole.addresses())
                app = self.compile(f"-gdwarf-{version}", "-gsplit-dwarf", compiler=compiler)
                self.check(app, expected)
                # llvm-dwp 14 never finishes on what GCC writes for version 5.
                packs = (compiler, version) != ("gcc", 5)
                if packs:
                    self.command("llvm-dwp", "calls.dwo", "other.dwo", "-o", "package")
                shutil.copy(self.dir / "calls.dwo", self.dir / "other.dwo")
                self.assertIn("split debug files are missing or from another", self.warnings())
                if packs:
                    self.put("app.dwp", Path("package"))
                    self.check(app, expected)
                    (self.dir / "app.dwp").unlink()

    def test_dwz(self):
        self.need("dwz")
        for flags in [[], ["--dwarf-5"]]:
            with self.subTest(flags):
                app = self.compile()
                expected = self.expected(app, app.addresses())
                shutil.copy(app.path, self.dir / "twin")
                self.command("dwz", *flags, "-m", "shared", "-r", "app", "twin")
                self.check(app, expected)
                (self.dir / "shared").unlink()
                self.assertIn("needs the shared debug file shared", self.warnings())

    def test_go(self):
        self.need("go")
        self.put("main.go", GO)
        self.command("go", "build", "-o", "app", "main.go", env={"CGO_ENABLED": "0"})
        app = Binary(self, "app")
        outer = range(app.symbols["main.outer"], app.symbols["main.outer"] + 32)
        addresses = [*outer, *app.addresses(step=997)]
        expected = self.expected(app, addresses)
        self.check(app, expected, addresses)
        self.command("strip", "app")
        frames = self.frames(app.record(outer), "--lines")
        self.assertEqual({frame["symbol"] for frame in frames}, {"main.outer"})
        innermost = [[*frame.get("inlined", []), frame][0] for frame in frames]
        self.assertEqual([place("", f["file"], f["line"])[1:] for f in innermost],
                         [stack[0][1:] for stack in expected[:len(outer)]])

    def test_rust(self):
        self.need("rustc")
        self.put("main.rs", RUST)
        toolchains = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))}
        self.command("rustc", "-O", "-g", "main.rs", "-o", "app", env=toolchains)
        app = Binary(self, "app")
        start = next(at for name, at in app.symbols.items() if "4main5outer" in name)
        frames = self.frames(app.record(range(start, start + 12)), "--lines")
        self.assertEqual(frames[0]["symbol"], "main::outer")
        self.assertIn("main::inner", {f["symbol"] for at in frames for f in at.get("inlined", [])})
        self.check(app, addresses=app.addresses(step=499))
