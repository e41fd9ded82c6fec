"""Runs the programs of Debian testing: today's perf and compilers."""
import functools
import os
import subprocess
from pathlib import Path

from support.program import ROOT, ProgramTest


@functools.cache
def testing_root(*packages):
    made = subprocess.run([ROOT / "scripts/testing-root", *packages], check=True,
                          stdout=subprocess.PIPE, text=True)
    return Path(made.stdout.strip())


def on_host(root, program):
    """The command that runs one of the root's programs outside it, with the root's libraries."""
    libraries = root / "usr/lib" / f"{os.uname().machine}-linux-gnu"
    return [next(libraries.glob("ld-linux*.so.*")), "--library-path", libraries, root / program]


class CurrentTest(ProgramTest):
    def setUp(self):
        super().setUp()
        if os.geteuid():
            self.unavailable("making and entering a Debian testing system needs root")

    def perf(self, *arguments, **options):
        return self.command(*on_host(testing_root("linux-perf"), "usr/bin/perf"), *arguments,
                            **options)

    def in_testing(self, packages, *arguments, **options):
        """Runs a command in a root that has these packages; self.dir is there too."""
        enter = ('mkdir -p "$0$PWD" && mount --bind "$PWD" "$0$PWD" && mount --rbind /dev "$0/dev"'
                 ' && mount --rbind /proc "$0/proc" && exec chroot "$0" env -C "$PWD" "$@"')
        root = testing_root(*packages)
        try:
            return self.command("unshare", "--mount", "sh", "-c", enter, root, *arguments,
                                **options)
        finally:
            (root / self.dir.relative_to("/")).rmdir()
