"""Runs the guest tests, or those named, and ends with their counts."""
import sys
import unittest

from guests import test_guests

loader = unittest.defaultTestLoader
suite = (loader.loadTestsFromNames(sys.argv[1:], test_guests) if sys.argv[1:]
         else loader.loadTestsFromModule(test_guests))
wanted = suite.countTestCases()
result = unittest.TextTestRunner(stream=sys.stdout, verbosity=2).run(suite)
# The tests of a guest that does not boot never run, and have failed too.
failed = wanted - result.testsRun + sum(isinstance(test, unittest.TestCase)
                                        for test, _ in result.failures + result.errors)
print(f"{wanted - failed} passed, {failed} failed")
sys.exit(failed != 0 or not result.wasSuccessful())
