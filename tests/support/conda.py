"""Programs in versions that Debian lacks, from conda-forge."""
import os
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unspool/conda"


def conda_root(package):
    """A folder in which `package`, such as "python=3.12", is installed. It needs micromamba."""
    root = CACHE / package.replace("=", "-")
    if not (root / "conda-meta/complete").exists():
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", root, "--override-channels",
                        "-c", "conda-forge", package], check=True, stdout=subprocess.DEVNULL)
        (root / "conda-meta/complete").touch()
    return root
