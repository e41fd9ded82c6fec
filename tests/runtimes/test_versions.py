"""Every supported version of each runtime, from conda-forge. `make test-runtimes` runs this."""
from runtimes import cases
from support.conda import conda_root

VERSIONS = [
    (cases.Python, "python", "python", ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15")),
    (cases.Python, "python-freethreading", "python", ("3.13", "3.14")),
    (cases.Java, "openjdk", "java", ("11", "17", "21", "25")),
    (cases.JavaScript, "nodejs", "node", ("20", "22", "24", "25", "26")),
]


def define(case, package, program, version):
    def set_up(test):
        test.need("micromamba")
        test.program = str(conda_root(f"{package}={version}") / "bin" / program)
        cases.RuntimeTest.setUp(test)
    name = f"{package}_{version}".replace("-", "_").replace(".", "_")
    globals()[name] = type(name, (case, cases.RuntimeTest), {"setUp": set_up})


for *runtime, versions in VERSIONS:
    for each in versions:
        define(*runtime, each)
