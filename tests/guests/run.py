"""Runs the tests of every guests/test_*.py, or the classes and tests that are named, and ends with
their counts."""
import importlib
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

from guests import guest


def all_tests():
    for path in sorted(guest.HERE.glob("test_*.py")):
        module = importlib.import_module(f"guests.{path.stem}")
        for suite in unittest.defaultTestLoader.loadTestsFromModule(module):
            yield from (test for test in suite if type(test).__module__ == module.__name__)


def names_of(test):
    """Class.test, Class and the module's."""
    _, module, case, method = test.id().split(".")
    return {f"{case}.{method}", case, module}


def main(names):
    tests = [test for test in all_tests() if not names or names_of(test) & names]
    unknown = names.difference(*map(names_of, tests))
    if unknown:
        sys.exit(f"there is no guest test {', '.join(sorted(unknown))}")
    unwanted = [test for test in all_tests() if test not in tests]
    for case in set(map(type, tests)):
        case.left_out = {test.id().split(".")[-1] for test in unwanted if type(test) is case}
    # One guest runs at a time, on one core. Meanwhile the next are fetched and built; if that
    # fails, it fails again for their tests.
    with ThreadPoolExecutor(1) as ahead:
        for port in dict.fromkeys(test.port for test in tests if hasattr(test, "port")):
            ahead.submit(guest.prepare, port)
        result = unittest.TextTestRunner(stream=sys.stdout, verbosity=2).run(
            unittest.TestSuite(tests))
    # The tests of a guest that does not boot never run, and have failed too.
    failed = len(tests) - result.testsRun + sum(isinstance(test, unittest.TestCase)
                                                for test, _ in result.failures + result.errors)
    print(f"{len(tests) - failed} passed, {failed} failed")
    return failed != 0 or not result.wasSuccessful()


if __name__ == "__main__":
    sys.exit(main(set(sys.argv[1:])))
