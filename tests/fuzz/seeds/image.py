"""The programs of fixtures/chains, linked small, for each CPU whose compiler is installed."""
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.cross import TARGETS
from support.program import ROOT


def seeds():
    for source in sorted((ROOT / "tests/fixtures/chains").glob("*.S")):
        compiler = f"{TARGETS[source.stem][0]}-gcc"
        if not shutil.which(compiler):
            continue
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([compiler, "-nostdlib", "-shared", "-s", "-o", "seed", source,
                            "-Wl,-Bsymbolic,-z,max-page-size=16,-z,norelro,-z,noseparate-code"],
                           cwd=folder, check=True, capture_output=True)
            yield Path(folder, "seed").read_bytes()
