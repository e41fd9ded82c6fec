"""The programs that unspool is measured beside."""
import os
import shutil
import subprocess
from pathlib import Path

from measure import ROOT, Command

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "unspool"


def current_perf() -> Command:
    """Debian testing's, since perf gets faster with each release. Fetching it needs root."""
    if os.geteuid():
        return ["perf"]
    made = subprocess.run([ROOT / "scripts" / "testing-root", "linux-perf"], check=True,
                          stdout=subprocess.PIPE, text=True)
    root = Path(made.stdout.strip())
    libraries = root / "usr" / "lib" / f"{os.uname().machine}-linux-gnu"
    loader = next(libraries.glob("ld-linux*.so.*"))
    return [loader, "--library-path", libraries, root / "usr" / "bin" / "perf"]


def from_conda_forge(name: str) -> Path | None:
    """The one on PATH; else conda-forge's, where micromamba is there to fetch it."""
    if found := shutil.which(name):
        return Path(found)
    program = CACHE / "peers" / name / "bin" / name
    if not program.exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", program.parents[1], "-c",
                        "conda-forge", name], check=True, stdout=subprocess.DEVNULL)
    return program if program.exists() else None


def version(command: Command) -> str:
    return subprocess.run([*command, "--version"], check=True, stdout=subprocess.PIPE,
                          text=True).stdout.strip()
