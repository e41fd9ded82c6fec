"""Names in the programs of today's compilers."""
import re

from support.binaries import Binary, NamesTest
from support.testing import CurrentTest

GO = """package main

// int outside(int x) { return x + 1; }
import "C"

func twice(x int) int { return x*x + x>>3 }

//go:noinline
func total(n int) (sum int) {
    for i := 0; i < n; i++ {
        sum += twice(i ^ sum)
    }
    return
}

func main() { println(total(int(C.outside(100000000)))) }
"""

CXX = """#include <algorithm>
#include <ranges>
#include <vector>
template <std::integral T> T twice(T x) { return 2 * x; }
int main(int count, char **) {
    std::vector<int> numbers{3, 1, count};
    std::ranges::sort(numbers);
    for (int x : numbers | std::views::filter([]<class T>(T i) { return i > 1; }))
        count += twice(x);
    return count;
}
"""


class Toolchains(CurrentTest, NamesTest):
    def test_stripped_go_with_cgo_has_its_names_inlined_calls_and_roots(self):
        self.put("main.go", GO)
        for mode in "exe", "pie":
            with self.subTest(mode):
                self.in_testing(["golang-go", "gcc", "libc6-dev"], "go", "build",
                                f"-buildmode={mode}", "-o", "app", "main.go")
                self.command("strip", "app")
                self.unspool("record", "--", "./app")
                lines = self.text("export", "--format", "folded").splitlines()
                weights = {stack: int(n) for stack, n in (line.rsplit(" ", 1) for line in lines)}
                whole = "app;runtime.goexit;runtime.main;main.main;main.total"
                self.assertIn(whole + ";main.twice", weights)
                self.assertGreater(sum(n for stack, n in weights.items() if whole in stack),
                                   0.8 * sum(weights.values()))

    def test_no_name_from_clang_stays_mangled(self):
        self.put("main.cc", CXX)
        self.in_testing(["clang"], "clang++", "-std=c++23", "main.cc", "-o", "app")
        app = Binary(self, "app")
        starts = [start for name, start in app.symbols.items() if name.startswith("_Z")]
        self.assertTrue(any(re.search("Tk|Q", name) for name in app.symbols))
        names = self.names(app.record(starts))
        self.assertIn("twice<int>", names)
        self.assertEqual([name for name in names if name.startswith("_Z")], [])
