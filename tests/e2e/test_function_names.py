"""What views call a function: the name in its source, and enough to tell it from others."""
import gzip
import json
import os
import re
from pathlib import Path

from support.binaries import PID, Binary, NamesTest
from support.perfdata import USER, Recording

KEEP = "__attribute__((noinline, used))"
STATIC = f"static {KEEP} int helper(int x) {{ return x * %d; }}\n"
MAIN = "int main(void) { return 0; }\n"


class FunctionTest(NamesTest):
    def program(self, sources, *flags, compiler="gcc", output="app"):
        for name, text in sources.items():
            self.put(name, text)
        return self.build(*sources, *flags, compiler=compiler, output=output, sources=[])

    def starts(self, app, pattern):
        listing = self.command("nm", "-n", app.path).stdout.decode()
        return sorted({int(start, 16) for start in re.findall(rf"(?m)^(\w+) [tTW] {pattern}$",
                                                              listing)})

    def folded(self, *flags):
        lines = self.text("export", "--format", "folded", *flags).splitlines()
        return [line.rpartition(" ")[0].split(";")[-1] for line in lines]

    def shown(self, app, addresses, *flags):
        """The innermost name of each distinct stack, on which all views must agree."""
        app.record(addresses).write(self.dir / "perf.data")
        names = self.folded(*flags)
        views = [self.text("report", "--full-names", *flags),
                 self.text("diff", "perf.data", "perf.data", "--full-names", *flags),
                 self.text("flame", "-o", "-", *flags)]
        pprof = gzip.decompress(self.unspool("export", "--format", "pprof", "-o", "-",
                                             *flags).stdout)
        exports = [self.unspool("export", "--format", kind, "-o", "-", *flags).stdout
                   for kind in ("firefox", "perfetto", "otlp")]
        for name in names:
            for export in exports:
                self.assertIn(name.encode(), export)
            for view in views[:2]:
                self.assertRegex(view, rf"[ ~] {re.escape(name)}(  |\n)")
            self.assertIn(name, views[2])
            self.assertIn(bytes([len(name)]) + name.encode(), pprof)
        return sorted(names)


class Namesakes(FunctionTest):
    def test_overloads_get_parameters_only_where_they_collide(self):
        app = self.program({"a.cc": f"{KEEP} int scale(int x) {{ return x * 3; }}\n"
                                    f"{KEEP} long scale(long x) {{ return x * 5; }}\n"
                                    f"{KEEP} int alone(int x) {{ return x * 7; }}\n" + MAIN},
                           compiler="g++")
        self.assertEqual(self.shown(app, self.starts(app, r"_Z5\w+")),
                         ["alone", "scale(int)", "scale(long)"])
        self.assertIn(b"scale(long)", self.unspool("report", "--callers", "scale", status=1).stderr)
        self.assertIn("scale(int): total 33.33%", self.text("report", "--callers", "scale(int)"))

    def test_static_functions_get_as_much_of_their_path_as_they_need(self):
        sources = {"a.c": STATIC % 3 + MAIN, "x/b.c": STATIC % 5, "y/b.c": STATIC % 7}
        for flags, others in (["-g"], ["x/b.c", "y/b.c"]), ([], ["b.c #1", "b.c #2"]):
            with self.subTest(flags):
                app = self.program(sources, *flags)
                self.assertEqual(self.shown(app, self.starts(app, "helper")),
                                 [f"helper ({file})" for file in ["a.c", *others]])

    def test_inlined_namesakes_differ_and_copies_of_one_function_do_not(self):
        inline = 'static inline void %s(void) { __asm__ volatile("spot_%%=: nop" :); }\n'
        self.put("shared.h", inline % "shared")
        unit = '#include "shared.h"\n' + inline % "own" + "void %s(void) { own(); shared(); }\n"
        app = self.program({"a.c": unit.replace("%s", "a") + MAIN, "b.c": unit.replace("%s", "b")},
                           "-g")
        self.assertEqual(self.shown(app, self.starts(app, r"spot_\d+")),
                         ["own (a.c)", "own (b.c)", "shared", "shared"])

    def test_clones_and_parts_are_their_function(self):
        names = ["parse", "parse.cold", "parse.isra.0", "parse.constprop.0.cold",
                 "parse.lto_priv.0"]
        app = self.program({"a.c": MAIN + "".join(
            f'static {KEEP} int f{i}(int) __asm__("{name}");\n'
            f"static int f{i}(int x) {{ return x * {i + 3}; }}\n" for i, name in enumerate(names))})
        addresses = [app.symbols[name] for name in names]
        self.assertEqual(self.shown(app, addresses), ["parse"])
        self.assertEqual(self.names(app.record(addresses)), names)

    def test_folded_functions_show_each_other(self):
        self.need("ld.lld")
        app = self.program({"a.c": f"{KEEP} int width(int x) {{ return x * 9; }}\n" + MAIN,
                            "b.c": f"{KEEP} int height(int x) {{ return x * 9; }}\n"},
                           "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all")
        self.assertEqual(self.shown(app, [app.symbols["height"]]), ["width (or height)"])
        for name in "width", "height":
            self.assertIn("total 100.00%", self.text("report", "--callers", name))

    def test_javascript_has_one_name_in_every_tier(self):
        recording = Recording()
        recording.mmap(7, 0x10000, 0x1000, "//anon")
        names = ["JS:*serve /app/a.js:3:9", "JS:^serve /app/a.js:3:9", "JS:~parse /app/a.js:8:1",
                 "JS:+parse /app/b.js:2:1", "JS:* /app/a.js:9:1"]
        self.put("tmp/perf-7.map", "".join(f"{0x10000 + 16 * i:x} 10 {name}\n"
                                           for i, name in enumerate(names)))
        for i in range(len(names)):
            recording.sample(7, 0x10000 + 16 * i, chain=[USER, 0x10000 + 16 * i])
        recording.write(self.dir / "perf.data")
        self.assertEqual(sorted(self.folded("--symfs", ".")),
                         ["(anonymous)", "parse (a.js)", "parse (b.js)", "serve"])


class Libraries(FunctionTest):
    def test_the_c_library_has_the_names_that_callers_write(self):
        self.put("a.c", "#include <stdlib.h>\n#include <string.h>\n"
                        "void *(*volatile copy)(void *, const void *, size_t) = memcpy;\n"
                        "static char from[1 << 16], to[1 << 16];\n"
                        "int main(void) { for (int i = 0; i < 20000; i++) {\n"
                        "copy(to, from, sizeof to);\n"
                        "for (int j = 0; j < 200; j++) { void *volatile p = malloc(9); free(p); }"
                        "} }\n")
        self.command("gcc", "-O1", "a.c", "-o", "app")
        self.unspool("record", "-F", "4000", "--", "./app")
        library = os.path.realpath(self.command("gcc", "-print-file-name=libc.so.6").stdout.strip())
        for path in library.decode(), str(self.dir / "app"):
            self.put("bare" + path, Path(path).read_bytes())
        for flags in [], ["--symfs", "bare", "--buildid-dir", "none"]:
            with self.subTest(flags):
                for name in "free", "memcpy":
                    self.assertRegex(self.text("report", "--callers", name, *flags),
                                     rf"(?s)\n{name}\b.*  main ")
                self.assertNotRegex(self.text("report", *flags), r"cfree|__GI_|@GLIBC")

    def test_a_symbol_without_a_size_stops_where_its_code_does(self):
        self.put("code.s", ".text\n.globl fill\n.type fill,@function\nfill: jz 1f\nret\n1: nop\n"
                           "ret\nhidden: nop\nret\n"
                           ".globl real, marker\n.type real,@function\nreal:\nmarker: nop\nret\n"
                           ".size real,2\n")
        app = self.build("-shared", "-nostdlib", "code.s", compiler="x86_64-linux-gnu-gcc",
                         sources=[])
        recording = app.record([app.symbols["hidden"] - 1, app.symbols["hidden"],
                                app.symbols["real"]])
        self.assertEqual(self.names(recording), ["fill", "hidden", "real"])
        self.command("x86_64-linux-gnu-strip", "app")
        self.assertEqual(self.names(recording), ["fill", None, "real"])

    def test_ada_is_demangled_only_in_ada_programs(self):
        code = ".text\n.type shop__total,%function\nshop__total: .fill 8\n.size shop__total,8\n"
        for file, name in ("shop.adb", "shop.total"), ("shop.c", "shop__total"):
            self.put("code.s", f'.file "{file}"\n' + code)
            app = self.build("-shared", "-nostdlib", "code.s", sources=[])
            self.assertEqual(self.shown(app, [app.symbols["shop__total"]]), [name])


class Nameless(FunctionTest):
    def test_check_gives_the_share_without_names_and_a_cure_for_each_cause(self):
        app = self.program({"a.c": STATIC % 3 + MAIN}, "-rdynamic")
        recording = app.record([app.symbols["helper"]] * 5 + [app.symbols["main"]] * 2)
        recording.write(self.dir / "perf.data")
        self.assertNotIn("without names", self.text("check"))

        self.command("strip", "app")
        recording.mmap(PID, 0x10000, 0x1000, "//anon")
        recording.mmap(PID, 0x20000, 0x1000, self.dir / "gone")
        for address in 0x10000, 0x10000, 0x20000:
            recording.sample(PID, address, chain=[USER, address])
        recording.write(self.dir / "perf.data")
        self.assertRegex(self.text("check"),
                         r"(?s)8 of 10 samples are in functions without names \(80.0%\)"
                         r".*50.0%  \S+/app\n.*debug package.*20.0% .*perf\s+map"
                         r".*10.0%  \S+/gone\n.*--symfs")
        result = json.loads(self.text("check", "--json"))
        self.assertEqual((result["unnamed"], [part["samples"] for part in result["unnamed_in"]]),
                         (8, [5, 2, 1]))


class Rebuilds(FunctionTest):
    def changes(self):
        text = self.text("diff", "before", "after", "--full-names")
        return sorted(re.findall(r"(?m) ~ (.+?)  +\S+$", text))

    def test_a_stripped_function_is_its_start_and_a_rebuild_still_compares(self):
        for name, padding in ("before", ""), ("after", "int pad(int x) { return x * 77; }\n"):
            (self.dir / f"{name}.d").mkdir()
            app = self.program({"a.c": STATIC % 3 + padding + MAIN, "b.c": STATIC % 5},
                               output=f"{name}.d/app")
            starts = self.starts(app, "helper")
            self.command("strip", app.path)
            addresses = [starts[0], starts[0] + 1, starts[1]]
            self.assertEqual(self.shown(app, addresses), [f"app+{start:#x}" for start in starts])
            self.put(name, self.dir / "perf.data")
        self.assertEqual(self.changes(), ["[app]"])

    def test_namesakes_match_although_one_side_sampled_only_one(self):
        app = self.program({"a.c": STATIC % 3 + MAIN, "b.c": STATIC % 5}, "-g", output="old")
        app.record(self.starts(app, "helper")[:1]).write(self.dir / "before")
        app = self.program({"new/a.c": "\n\n" + STATIC % 3 + MAIN, "new/b.c": STATIC % 5})
        app.record(self.starts(app, "helper")).write(self.dir / "after")
        self.assertEqual(self.changes(), ["helper (a.c)", "helper (b.c)"])

    def test_a_function_that_gained_a_parameter_is_still_itself(self):
        for name, parameters in ("before", "int x"), ("after", "int x, int"):
            app = self.program({"a.cc": f"int scale({parameters}) {{ return x; }}\n" + MAIN},
                               compiler="g++", output=name + ".app")
            app.record(self.starts(app, r"_Z5\w+")).write(self.dir / name)
        self.assertEqual(self.changes(), ["scale"])


class EditedSource(FunctionTest):
    TEXT = "int scale(int x)\n{\n    return x * 3;\n}\n" + MAIN

    def source(self, *flags):
        return self.text("report", "--source", "scale", *flags)

    def prepare(self, compiler):
        app = self.program({"a.c": self.TEXT}, "-gdwarf-5", compiler=compiler)
        app.record([app.symbols["scale"]]).write(self.dir / "perf.data")
        self.assertIn("3      return x * 3;", self.source())
        return app.path.stat().st_mtime

    def test_a_checksum_decides_whatever_the_times_say(self):
        built = self.prepare("clang")
        os.utime(self.put("a.c", self.TEXT.replace("\n", "\r\n")), (0, built + 9))
        self.assertIn("3      return x * 3;", self.source())
        os.utime(self.put("a.c", self.TEXT.replace("3", "4")), (0, built - 9))
        self.assertRegex(self.source(), r"100.00% +3\nThis file is not the one")

    def test_without_one_a_newer_file_is_not_shown(self):
        built = self.prepare("gcc")
        os.utime(self.put("a.c", "// new\n" + self.TEXT), (0, built + 1))
        self.assertRegex(self.source(), r"100.00% +3\nThis file was changed after the build")
        self.assertNotIn("return", self.source("--source-dir", "."))
        os.utime(self.put("old/a.c", self.TEXT), (0, built + 1))
        self.assertIn("3      return x * 3;", self.source("--source-dir", "old"))


class OwnCode(FunctionTest):
    def test_a_program_without_lines_is_ones_own(self):
        app = self.program({"a.c": STATIC % 3 + MAIN})
        app.record([app.symbols["helper"], app.symbols["_start"]]).write(self.dir / "perf.data")
        for flag in "--own", "--own=app":
            self.assertRegex(self.text("report", flag), r"50.00% .* helper")
        self.assertRegex(self.text("report", "--own"), r"50.00% .*\[no own code\]")

    def test_go_wrappers_and_library_are_not_and_stripping_keeps_inlined_calls(self):
        self.need("go")
        self.put("main.go", "package main\ntype T struct{ a, b, c int }\n"
                            "func twice(x int) int { return x*x + x>>3 }\n"
                            "//go:noinline\nfunc (t T) Sum() int { return twice(t.a) + t.c }\n"
                            "var I interface{ Sum() int } = &T{}\n"
                            "func main() { println(I.Sum()) }\n")
        self.command("go", "build", "-trimpath", "-o", "app", "main.go", env={"CGO_ENABLED": "0"})
        app = Binary(self, "app")
        body = range(app.symbols["main.T.Sum"], app.symbols["main.T.Sum"] + 16)
        recording = app.record([*body, app.symbols["main.(*T).Sum"], app.symbols["runtime.main"]])
        with_dwarf = self.frames(recording, "--lines")[:len(body)]
        self.assertIn("main.twice", str(with_dwarf))
        self.assertRegex(self.text("report", "--own"), r" 2 +11.11%  \[no own code\]")
        self.command("strip", "app")
        stripped = self.frames(recording, "--lines")[:len(body)]
        for before, after in zip(with_dwarf, stripped):
            if "inlined" in before:
                self.assertEqual(after, before)
