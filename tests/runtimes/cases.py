"""What must hold of every version of a runtime. A test class mixes one of these into RuntimeTest,
and names the runtime's program in `program`."""
import os
import re
import subprocess
from collections import Counter, defaultdict

from runtimes import programs, real_calls
from support.program import ProgramTest

RATE = ("-e", "cpu-clock:u", "-F", 999)


def has_run(names, run):
    """Whether `run` is in `names`, in order, with anything in between."""
    rest = iter(names)
    return all(name in rest for name in run)


class RuntimeTest(ProgramTest):
    language = program = None

    def setUp(self):
        super().setUp()
        if os.uname().machine != "x86_64" and self.language != "python":
            self.skipTest("Java and JavaScript are read only on x86-64")
        self.need("cc", self.program)
        home = programs.java_home(self.program) if self.language == "java" else None
        programs.prepare(self.dir, self.language, home)

    def record(self, *arguments, killed=False):
        result = self.unspool("record", "-N", *arguments, status=None)
        summary = result.stderr.decode()
        if (result.returncode and not killed) or (self.language == "python" and
                                                  "(with BPF)" not in summary):
            self.unavailable("cannot sample this here: " + summary)
        return self.samples()

    def start(self, *command):
        """Returns once the program has said that it is ready."""
        child = subprocess.Popen([str(word) for word in command], cwd=self.dir, env={},
                                 stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.addCleanup(child.communicate)
        self.addCleanup(child.kill)
        self.assertEqual(child.stdout.readline(), b"ready\n")
        return child

    def assert_true(self, samples, *paths):
        """The margins are for a busy machine; `make bench` holds the real figures. Each path, from
        its innermost frame, must be that of some sample."""
        score = programs.score(samples, self.language)
        self.assertGreater(score["samples"], 100, score)
        self.assertGreater(score["whole"], 0.6, score)
        self.assertGreater(score["named"], 0.6, score)
        self.assertLess(score["impossible"], 0.02, score)
        stacks = [[name for name, _ in programs.mixed(sample)] for sample in samples]
        for path in paths:
            self.assertTrue(any(has_run(stack, path.split()) for stack in stacks), path)

    def plugin_calls(self, *command):
        """Counts the samples of each kind of plugin, by the kind that its caller asks for."""
        calls = Counter()
        for sample in self.record(*RATE, self.program, *command):
            names = " ".join(frame["symbol"] for frame in programs.interpreted(sample))
            calls.update(re.findall(r"(Even|Odd)\S+ \S*run \S*(even|odd)", names))
        return calls


class Python:
    language = "python"

    def test_threads_and_forked_workers(self):
        samples = self.record(*RATE, self.program, "shop.py", 0.3, "workers")
        self.assert_true(samples, "native_spin serve main <module>",
                         "add_up called_back native_call serve", "add_up größe serve",
                         "add_up numbers serve", "after_even even short_lived")
        serving = {(sample["pid"], sample["tid"]) for sample in samples
                   if "serve" in dict(programs.mixed(sample))}
        self.assertEqual((len({pid for pid, _ in serving}), len(serving)), (2, 3))

    def test_code_that_takes_the_place_of_freed_code_with_the_same_name(self):
        samples = self.record(*RATE, self.program, programs.HERE / "plugins.py")
        seen = defaultdict(set)
        lines = (programs.HERE / "plugins.py").read_text().splitlines()
        for frames in map(programs.interpreted, samples):
            if len(frames) > 1 and programs.short(frames[0]["symbol"]) == "work":
                seen[lines[frames[1]["line"] - 1]].add(tuple(
                    frames[0][key] for key in ("symbol", "file", "line")))
        self.assertEqual(len(seen), 6)
        for call, found in seen.items():
            holder, file, blank_lines = re.search(r'"(.)", "(.)", (\d)', call).groups()
            for symbol, shown_file, line in found:
                self.assertIn(symbol, ("work", holder * 3 + ".work"), call)  # since 3.11
                self.assertEqual(shown_file, file * 3, call)
                self.assertIn(line, (None, 3, 4 + int(blank_lines)), call)

    def minor(self):
        return int(subprocess.check_output([self.program, "-V"]).split(b".")[1])

    def python_paths(self, script):
        samples = self.record("-e", "cpu-clock:u", "-F", 4000, self.program, "-c", script)
        samples = samples[len(samples) // 3:-len(samples) // 10]  # past its start, before its end
        return Counter(sample.get("runtime_gap") or
                       " ".join(frame["symbol"] for frame in programs.interpreted(sample))
                       for sample in samples)

    def test_an_exception_that_is_thrown_down_a_chain_of_generators(self):
        paths = self.python_paths("""if True:
            def leaf():
                while True:
                    try: yield
                    except KeyError: sum(range(99))
            def middle(): yield from leaf()
            def top(): yield from middle()
            def main(generator):
                next(generator)
                for _ in range(150000): generator.throw(KeyError)
            main(top())""")
        whole = "leaf middle top main <module>"
        lost = paths.pop("changed", 0)
        self.assertLess(sum(count for path, count in paths.items() if not whole.endswith(path)), 3,
                        paths)
        if self.minor() == 9:
            self.assertGreater(lost, 100)  # there `middle` does not lead to its caller
        else:
            self.assertGreater(paths[whole], 100)
            self.assertLess(lost, paths.total() / 50)

    def test_frames_beyond_generated_code_that_cannot_be_unwound(self):
        if os.uname().machine != "x86_64":
            self.skipTest("the generated code is for x86-64")
        samples = self.record(*RATE, self.program, "-c", """if True:
            import ctypes, mmap
            page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_WRITE | mmap.PROT_EXEC)
            page.write(bytes.fromhex("55 31ed 55 48ffcf 75fb 5d 5d c3"))  # counts down without %rbp
            address = ctypes.addressof(ctypes.c_char.from_buffer(page))
            def inner(rounds): ctypes.CFUNCTYPE(None, ctypes.c_long)(address)(rounds)
            def outer(): list(map(inner, [10**9]))
            outer()""")
        broken = [sample for sample in samples if sample["end"] == "no-unwind-info"]
        self.assertGreater(len(broken), 50)
        self.assertEqual(Counter(tuple((frame["symbol"], frame["line"])
                                       for frame in programs.interpreted(sample))
                                 for sample in broken).most_common(1)[0][0],
                         (("inner", 6), ("outer", 7), ("<module>", 8)))
        self.assertRegex(self.text("export", "--format", "folded"),
                         r"<module>[^;]*;outer;inner;\[missing caller\];[^;]+ \d")
        self.assertIn("This code has no file", self.unspool("check", status=None).stdout.decode())

    def test_the_libraries_that_came_with_python_are_not_own_code(self):
        (self.dir / "pack.py").write_text("import os, zlib\nzlib.compress(os.urandom(1 << 24))\n")
        self.record(*RATE, self.program, "pack.py")
        self.assertIn("deflate", self.text("export", "--format", "folded"))
        self.assertRegex(self.text("report", "--own", "--limit", 1), r"% .* <module>")

    def test_the_way_into_a_subinterpreter(self):
        paths = self.python_paths("""if True:
            try: import _interpreters as interpreters
            except ImportError: import _xxsubinterpreters as interpreters
            def enter(script): interpreters.run_string(interpreters.create(), script)
            enter("def spin():\\n for _ in range(3 * 10**7): pass\\nspin()")""")
        self.assertEqual(paths.most_common(1)[0][0],
                         "changed" if self.minor() < 12 else "spin <module> enter <module>")

    def test_short_calls_from_c(self):
        paths = self.python_paths("for _ in range(400): list(map(lambda it: it, range(10000)))")
        self.assertGreater(paths["<lambda> <module>"], 50, paths)
        self.assertLess(paths.total() - paths["<lambda> <module>"] - paths["<module>"],
                        paths.total() / 50, paths)


class Java:
    language = "java"
    PATHS = ("native_spin Java_Shop_spin spin tiny outer serve main",
             "calledBack Java_Shop_callBack callBack serve main", "fibonacci fibonacci serve")

    def javac(self, source):
        subprocess.run([programs.java_home(self.program) / "bin/javac", "-d", self.dir, source],
                       check=True)

    def test_a_command(self):
        samples = self.record(*RATE, self.program, "-XX:+UseSerialGC", "Shop", 2500)
        self.assert_true(samples, *self.PATHS)

    def test_the_stubs_through_which_compiled_code_calls_the_interpreter(self):
        """They lie at the caller's end. So many are cold enough to draw samples."""
        calls = "".join(f"callee{number}(sink);" for number in range(300))
        callees = "".join(f"static void callee{number}(int it) {{}}" for number in range(300))
        (self.dir / "Calls.java").write_text(
            f"class Calls {{ static int sink; {callees} static void caller() {{ {calls} }}"
            "public static void main(String[] a) { for (int i = 0; i < 50000; i++) caller(); } }")
        self.javac(self.dir / "Calls.java")
        self.unspool("record", "-N", "-e", "cpu-clock:u", "-F", 10000, self.program,
                     "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=exclude,Calls::callee*",
                     "Calls")
        folded = self.text("export", "--format", "folded")
        self.assertIn("Calls.caller;Calls.callee", folded)
        self.assertNotIn("Calls.caller;Calls.caller", folded)

    def test_exceptions_on_their_way_and_methods_without_a_frame(self):
        self.javac(programs.HERE / "Detours.java")
        first_tier = "-XX:TieredStopAtLevel=1"
        for flags in (["-XX:CompileCommand=dontinline,Detours::*"], [first_tier],
                      [first_tier, "-XX:CompileCommand=exclude,Detours::depth4"],
                      [first_tier, "-XX:CompileCommand=exclude,java.lang.Math::sin",
                       "-XX:+UnlockDiagnosticVMOptions", "-XX:DisableIntrinsic=_dsin",
                       "-XX:CompileCommand=exclude,Detours::depth0"]):
            with self.subTest(flags=flags):
                samples = self.record("-e", "cpu-clock:u", "-F", 4000, self.program, *flags,
                                      "Detours")
                broken = [sample for sample in samples if sample["end"] != "root" and
                          sample.get("runtime_gap") == "changed"]
                paths = Counter("".join(name[-1] for name, _ in programs.mixed(sample)
                                        if name and name.startswith("depth"))
                                for sample in samples if sample["end"] == "root")
                self.assertGreater(paths["543210"], 10, paths)
                self.assertLess(len(broken), len(samples) / 100)
                skipping = sum(count for path, count in paths.items()
                               if not "543210".endswith(path))
                self.assertLess(skipping, len(samples) / 500, paths)

    def test_hashes_and_the_barriers_in_calls_of_method_handles(self):
        self.javac(programs.HERE / "Stubs.java")
        samples = self.record("-e", "cpu-clock:u", "-F", 3000, self.program, "-Xmx200m",
                              "-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC", "Stubs")
        ends = Counter(sample["end"] for sample in samples[len(samples) // 2:])
        self.assertGreater(ends["root"], 500)
        self.assertLess(ends["no-unwind-info"], ends.total() / 50, ends)

    def test_a_class_that_takes_the_place_of_an_unloaded_one(self):
        """The JVM hands out the same addresses again, with and without its count of unloadings."""
        self.javac(programs.HERE / "Plugins.java")
        for flag in ("-Xint", "-Xmixed", "-XX:-UsePerfData"):
            calls = self.plugin_calls("-XX:+UseSerialGC", flag, "Plugins")
            self.assertEqual(set(calls), {("Even", "even"), ("Odd", "odd")}, (flag, calls))


class JavaScript:
    language = "javascript"

    def test_a_command(self):
        samples = self.record(*RATE, self.program, "shop.js", 0.7)
        self.assert_true(samples, "addUp serve main (anonymous)", "größe serve main",
                         "fibonacci fibonacci serve", "SHA512_Update update digest serve")

    def test_the_calls_of_the_typescript_compiler(self):
        """Large optimized functions, whose tables of source positions misplace some calls."""
        if not real_calls.TSC.exists():
            self.unavailable("node-typescript is not installed")
        (self.dir / "empty.ts").write_text("export const answer: number = 42;\n")
        samples = self.record(*RATE, self.program, real_calls.TSC, *real_calls.TSC_ARGUMENTS,
                              "empty.ts")
        self.assertLess(real_calls.impossible_in_javascript(samples, real_calls.TSC), 0.005)

    def test_builtins_that_move_arguments_about(self):
        script = """class Base { constructor(a, b, c) { this.a = a } }
            class Derived extends Base { constructor(...rest) { super(...rest) } }
            function* count(a, b) { for (;;) yield a++ }
            function loop(counter) { for (let i = 0; i < 2e6; i++) new Derived(counter.next()) }
            loop(count(0))"""
        samples = self.record("-e", "cpu-clock:u", "-F", 5000, self.program, "--jitless", "-e",
                              script)
        samples = samples[len(samples) // 3:]  # past node's start
        bare = [sample for sample in samples if not programs.interpreted(sample) and
                any("InterpreterEntry" in (frame["symbol"] or "") for frame in sample["frames"])]
        self.assertGreater(sum(bool(programs.interpreted(sample)) for sample in samples), 300)
        self.assertLess(len(bare), len(samples) / 30)
        self.assertLess(sum("runtime_gap" not in sample for sample in bare), len(samples) / 200)

    def test_builtins_that_call_or_return_without_a_frame(self):
        """Optimized code has no frame that would tell of it, were it stepped over."""
        script = """const old = Array.from({length: 4000}, (_, i) => ({['key' + i % 12]: 0, it: 0}))
            function* count() { for (;;) yield }
            const counters = old.map(count); gc(); gc()
            function store() { for (const object of old) object.it = {} }
            function resume() { for (let i = 0; i < 4000; i++) counters[i].next({}) }
            function outer() { for (let i = 0; i < 2000; i++) { store(); resume() } }
            ;%NeverOptimizeFunction(outer); outer()"""
        samples = self.record("-e", "cpu-clock:u", "-F", 5000, self.program, "--expose-gc",
                              "--allow-natives-syntax", "-e", script)
        builtin = re.compile("RecordWrite|StoreIC|GeneratorPrototypeNext")
        callers = Counter((programs.interpreted(sample) or [{"symbol": None}])[0]["symbol"]
                          for sample in samples[len(samples) // 2:]
                          if builtin.search(str(programs.mixed(sample)[:1])))
        self.assertGreater(callers["store"] + callers["resume"], 50, callers)
        self.assertLess(callers["outer"] + callers[None], callers.total() / 30, callers)

    def test_builtins_whose_loops_are_full_of_checks(self):
        script = """const numbers = Array.from({length: 64}, (_, i) => i * 7 % 64)
            function count() { return arguments.length }
            for (let i = 0; i < 40000; i++)
                numbers.slice().sort((a, b) => a - b), Math.max(...numbers), count(...numbers)"""
        samples = self.record("-e", "cpu-clock:u", "-F", 5000, self.program, "--jitless", "-e",
                              script)
        samples = samples[len(samples) // 3:-len(samples) // 10]
        self.assertGreater(len(samples), 300)
        self.assertLess(sum(not programs.interpreted(sample) for sample in samples),
                        len(samples) / 100)

    def test_the_functions_that_set_the_fields_of_a_class(self):
        script = """function spin() { let sum = 0; for (let i = 0; i < 2e7; i++) sum += i }
            class First { a = spin(); static b = spin(); constructor() { spin() } }
            class Second { static b = spin(); a = spin() }
            new First; new Second"""
        stacks = [[frame["symbol"] for frame in programs.interpreted(sample)]
                  for sample in self.record(*RATE, self.program, "-e", script)]
        callers = {" ".join(stack[1:stack.index("(anonymous)")]) for stack in stacks
                   if stack[:1] == ["spin"] and "(anonymous)" in stack}
        self.assertEqual(callers, {"<static_initializer>", "<instance_members_initializer> First",
                                   "<instance_members_initializer> Second", "First"})

    def test_lines_however_they_end(self):
        """V8 keeps a script in two bytes to a character once it has one beyond Latin-1."""
        for ending, filler in (("\n", "x"), ("\n", "\u0a0a\u010a"), ("\r\n", "x"), ("\r", "\u20ac"),
                               ("\u2028", "x")):
            spin = "function spin() { for (let i = 0; i < 2e8; i++); } spin()"
            lines = [f"// {filler * (number % 70)}" for number in range(999)] + [spin]
            (self.dir / "lines.js").write_bytes(ending.join(lines).encode())
            found = {frame["line"] for sample in self.record(*RATE, self.program, "lines.js")
                     for frame in programs.interpreted(sample) if frame["symbol"] == "spin"}
            self.assertEqual(found - {None}, {1000}, (ending, filler))

    def test_a_copy_of_the_interpreter_for_each_function(self):
        samples = self.record(*RATE, self.program, "--interpreted-frames-native-stack", "--no-opt",
                              "shop.js", 0.5)
        self.assert_true(samples, "addUp serve main (anonymous)")

    def test_a_function_that_takes_the_place_of_a_collected_one(self):
        """Until one replacement has been seen, nothing tells of them: so one round may be wrong."""
        for flag in ("--opt", "--no-opt"):
            calls = self.plugin_calls("--expose-gc", flag, programs.HERE / "plugins.js")
            self.assertLess(calls["Even", "odd"] + calls["Odd", "even"], calls.total() / 10, calls)
