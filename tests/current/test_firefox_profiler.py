"""Our exports in the Firefox Profiler's own importers, which need today's node."""
import json
import os
import shutil

from support.program import BUILD, ROOT
from support.shop import MILLISECOND, USUAL, ShopTest
from support.testing import CurrentTest

# `load` gives up on a daemon that takes over half a second to start, though the daemon goes on.
SESSION = """
cli() { node profiler-cli.js "$@"; }
trap 'cli stop --all' EXIT
cli load "$0" --session test
for _ in $(seq 60); do cli status --session test && break; sleep 0.5; done
n=0
for query; do cli $query --session test --json >answer-$((n += 1)) || exit; done
"""
TREE = "thread samples-top-down --max-lines 1000"


def self_costs(node, path=()):
    costs = {path: node["selfSamples"]} if node["selfSamples"] else {}
    for child in node["children"]:
        costs |= self_costs(child, (*path, child["name"]))
    return costs


class FirefoxProfiler(CurrentTest, ShopTest):
    def ask(self, profile, *queries):
        self.need("npm")
        folder = BUILD / "firefox_profiler"
        shutil.copytree(ROOT / "tests/firefox_profiler", folder, dirs_exist_ok=True)
        program = folder / "node_modules/@firefox-devtools/profiler-cli/dist/profiler-cli.js"
        if not program.exists():
            self.command("npm", "ci", "--prefix", folder, "--ignore-scripts", "--no-audit",
                         env=dict(os.environ))
        shutil.copy(program, self.dir)
        # It would otherwise ask Mozilla's server for symbols.
        self.in_testing(["nodejs"], "sh", "-c", SESSION, profile, *queries,
                        env={"PROFILER_CLI_NO_SYMBOLICATE": "1",
                             "PROFILER_CLI_SESSION_DIR": str(self.dir / "sessions")})
        return [json.loads((self.dir / f"answer-{n + 1}").read_text()) for n in range(len(queries))]

    def folded(self, *flags):
        lines = self.view("export", "--format", "folded", "--samples", *flags).splitlines()
        return {tuple(stack.split(";")): int(count)
                for stack, count in (line.rsplit(" ", 1) for line in lines)}

    def without_threads(self, *flags):
        return {stack[1:]: count for stack, count in self.folded(*flags).items()}

    def test_threads_stacks_and_times(self):
        recording = self.add(self.begin(), USUAL)
        recording.fork(7, 7, tid=8)
        recording.comm(7, 'a "worker"', tid=8)
        self.save(self.add(recording, {"main draw": 11}, tid=8))
        self.view("export", "-o", "profile.json.gz")
        threads, first, second, _, early = self.ask(
            "profile.json.gz", "thread list", TREE + " --thread t-0", TREE + " --thread t-1",
            "zoom push 0,0.0295", TREE + " --thread t-0")
        self.assertEqual(sorted((it["pid"], it["tid"], it["name"]) for it in threads["threads"]),
                         [("7", 7, "shop"), ("7", 8, 'a "worker"')])
        for tree, flags in ((first, ["--tid", "7"]), (second, ["--tid", "8"]),
                            (early, ["--time", ",+29.5ms"])):
            self.assertEqual(self_costs(tree["regularCallTree"]), self.without_threads(*flags))

    def test_waits_weigh_their_length(self):
        recording = self.begin(name="offcpu-time", config=3, period=1)
        for stack, length in ("main parse", 250), ("main draw", 5):
            recording.time += length * MILLISECOND
            self.add(recording, {stack: 1}, period=length * MILLISECOND)
        self.save(recording)
        self.view("export", "-o", "profile.json")
        tree, = self.ask("profile.json", TREE)
        self.assertEqual(tree["weightType"], "tracing-ms")
        self.assertEqual({path[:2]: ms for path, ms in self_costs(tree["regularCallTree"]).items()},
                         {("main", "parse"): 250, ("main", "draw"): 5})

    def test_folded_counts(self):
        self.record()
        self.view("export", "--samples", "-o", "stacks.folded")
        tree, = self.ask("stacks.folded", TREE)
        self.assertEqual(self_costs(tree["regularCallTree"]), self.folded())
