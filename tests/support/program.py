"""Runs the built program, in a scratch folder for each test."""
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UNSPOOL_BUILD", ROOT / "build"))
UNSPOOL = BUILD / "unspool"
SANITIZE = os.environ.get("UNSPOOL_SANITIZE", "")


class ProgramTest(unittest.TestCase):
    """self.dir is the working folder and HOME of every command."""

    def setUp(self):
        self.dir = Path(tempfile.mkdtemp(prefix="unspool-test-"))
        self.addCleanup(shutil.rmtree, self.dir)

    def need(self, *programs):
        """Skips when a program is missing, except in CI, where that is a failure."""
        for program in programs:
            if not shutil.which(program):
                self.unavailable(f"{program} is not installed")

    def need_tracefs(self):
        """Sets self.with_tracefs, which runs a command where tracefs is mounted."""
        self.with_tracefs = ["unshare", "--mount", "sh", "-c",
                             '[ -d $0/events ] || mount -t tracefs none $0; exec "$@"',
                             "/sys/kernel/tracing"]
        if self.command(*self.with_tracefs, "test", "-d", "/sys/kernel/tracing/events/syscalls",
                        status=None).returncode:
            self.unavailable("tracepoints need root, and a kernel that has them")

    def need_qemu_plugins(self):
        """Debian testing builds qemu-user without them."""
        self.need("qemu-x86_64")
        if b"\n-plugin" not in self.command("qemu-x86_64", "-h").stdout:
            self.unavailable("this qemu-user loads no plugins, so it cannot step a program")

    def unavailable(self, reason):
        (self.fail if os.environ.get("CI") else self.skipTest)(reason)

    def command(self, *arguments, status=0, env=None, timeout=300, **options):
        """Runs with a nearly empty environment, and checks the status unless it is None."""
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.dir), **(env or {})}
        result = subprocess.run([os.fspath(a) if isinstance(a, (bytes, Path)) else str(a)
                                 for a in arguments], cwd=self.dir, env=environment,
                                capture_output=True, timeout=timeout, **options)
        if status is not None:
            self.assertEqual(result.returncode, status, result.stderr.decode(errors="replace"))
        return result

    def unspool(self, *arguments, **options):
        return self.command(UNSPOOL, *arguments, **options)

    def text(self, *arguments, **options):
        return self.unspool(*arguments, **options).stdout.decode()

    def samples(self, *arguments, **options):
        """The objects of `export --format jsonl`."""
        lines = self.unspool("export", "--format", "jsonl", "-o", "-", *arguments, **options).stdout
        return [json.loads(line) for line in lines.splitlines()]


def symbols(sample):
    return [frame["symbol"] for frame in sample["frames"]]
