"""Runs the commands of the recipes for report and diff as they are written."""
import os
import re

from support.program import BUILD, ROOT, ProgramTest


class Recipes(ProgramTest):
    def follow(self, name):
        """Returns what each block of commands printed."""
        self.need("cc")
        if self.unspool("record", "--", "true", status=None).returncode:
            self.unavailable("the kernel does not let us sample")
        (self.dir / "examples").symlink_to(ROOT / "examples")
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/recipes" / name).read_text(), re.S)
        path = {"PATH": f"{BUILD}:{os.environ['PATH']}"}
        return [self.command("sh", "-ec", block, env=path).stdout.decode() for block in blocks]

    def test_hot_line(self):
        _, lines, source, callers = self.follow("hot-line.md")
        self.assertRegex(lines, r"demo.c:\d+ +find_median")
        self.assertRegex(source, r"% +\d+ +qsort\(")
        self.assertRegex(callers, r"compare_entries\n.*find_median.*\n.*main")

    def test_compare_builds(self):
        table, gate, archived = self.follow("compare-builds.md")
        for text in (table, archived):
            self.assertRegex(text, r"\[all\]\n.*(%|new) +place_queens")
        self.assertIn("slower", gate)
