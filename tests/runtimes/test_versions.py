"""Every supported version of each runtime, from conda-forge. `make test-runtimes` runs this."""
import os
import subprocess
from pathlib import Path

from runtimes import cases

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unspool" / "runtimes"
VERSIONS = [
    (cases.Python, "python", "python", ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14")),
    (cases.Python, "python-freethreading", "python", ("3.13", "3.14")),
    (cases.Java, "openjdk", "java", ("11", "17", "21", "25")),
    (cases.JavaScript, "nodejs", "node", ("20", "22", "24", "25", "26")),
]


def install(package, version):
    folder = CACHE / f"{package}-{version}"
    if not (folder / "installed").exists():
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", folder, "--override-channels",
                        "-c", "conda-forge", f"{package}={version}"], check=True)
        (folder / "installed").touch()
    return folder


def define(case, package, program, version):
    def set_up(test):
        test.need("micromamba")
        test.program = str(install(package, version) / "bin" / program)
        cases.RuntimeTest.setUp(test)
    name = f"{package}_{version}".replace("-", "_").replace(".", "_")
    globals()[name] = type(name, (case, cases.RuntimeTest), {"setUp": set_up})


for *runtime, versions in VERSIONS:
    for each in versions:
        define(*runtime, each)
