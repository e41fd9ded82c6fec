"""Builds depths.c, and knows the one true path to each of its loops."""
import subprocess
from pathlib import Path

SOURCE = Path(__file__).with_name("depths.c")

# For each mode, the paths from its loops outwards, as far as main or a thread's start.
PATHS = {
    "wide": [("spin_left", *["left"] * 200, "work"), ("spin_right", *["right"] * 200, "work")],
    "holes": [("spin", *["holes"] * 20, "work")],
    "coroutine": [("spin", *["shallow"] * 20, "in_coroutine")],
    "red-zone": [("spin_in_red_zone", "work")],
}
FUNCTIONS = {name for paths in PATHS.values() for path in paths for name in path} | {"abyss"}


def build(path, *flags, compiler="cc"):
    subprocess.run([compiler, "-O2", "-g", "-fno-optimize-sibling-calls", "-pthread",
                    "-fno-stack-clash-protection", "-Wl,--build-id", *flags, SOURCE, "-o", path],
                   check=True)
    return path


def path_of(sample):
    return tuple(frame["symbol"] for frame in sample["frames"] if frame["symbol"] in FUNCTIONS)


def spinning(samples):
    return [sample for sample in samples if "".join(path_of(sample)[:1]).startswith("spin")]


def assert_whole(test, samples, mode, least=10):
    hot = spinning(samples)
    test.assertGreater(len(hot), least)
    test.assertLessEqual({path_of(sample) for sample in hot}, set(PATHS[mode]))
    test.assertEqual({sample["end"] for sample in hot}, {"root"})
