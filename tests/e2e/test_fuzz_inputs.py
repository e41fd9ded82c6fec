"""Every fuzz target survives its seeds, and the inputs that once broke it."""
from fuzz.run import HERE, NAMES, write_seeds
from support.program import BUILD, ProgramTest


class ReplayTest(ProgramTest):
    def test_seeds_and_findings(self):
        self.need("zstd")
        for name in NAMES:
            with self.subTest(name):
                inputs = write_seeds(name, self.dir / name)
                self.assertTrue(inputs, "the target has no seeds")
                inputs += sorted((HERE / "findings" / name).glob("*"))
                survived = self.command(BUILD / f"replay_{name}", *inputs).stdout
                self.assertEqual(survived.decode().splitlines(), [str(path) for path in inputs])
