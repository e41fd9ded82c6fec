"""The programs that unspool is measured beside."""
import os
import shutil
import subprocess
from pathlib import Path

from measure import Command, from_tests

conda, testing = from_tests("support.conda"), from_tests("support.testing")


def current_perf() -> Command:
    """Debian testing's, since perf gets faster with each release. Fetching it needs root."""
    if os.geteuid():
        return ["perf"]
    return list(testing.on_host(testing.testing_root("linux-perf"), "usr/bin/perf"))


def from_conda_forge(name: str) -> Path | None:
    """The one on PATH; else conda-forge's, where micromamba is there to fetch it."""
    if found := shutil.which(name):
        return Path(found)
    return Path(conda.conda_root(name), "bin", name) if shutil.which("micromamba") else None


def version(command: Command) -> str:
    return subprocess.run([*command, "--version"], check=True, stdout=subprocess.PIPE,
                          text=True).stdout.strip()
