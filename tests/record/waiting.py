"""Builds waiting.c, and judges jsonl samples by where its threads wait and who wakes them."""
import re
import subprocess
from pathlib import Path

SOURCE = Path(__file__).with_name("waiting.c")


def build(path, *flags, compiler="cc"):
    subprocess.run([compiler, "-O2", "-g", "-fno-optimize-sibling-calls", "-pthread",
                    "-D_GNU_SOURCE", "-Wl,--build-id", *flags, SOURCE, "-o", path], check=True)
    return path


def passes(sample, function):
    return any(frame["symbol"] == function for frame in sample["frames"])


def blocked_in(samples, function):
    return [s for s in samples if s["state"] == "blocked" and passes(s, function)]


def time_of(samples):
    return sum(sample["period"] for sample in samples)


def longest(samples):
    return max(samples, key=lambda sample: sample["period"])


def lives(output):
    """The nanoseconds that each thread says it has lived."""
    return {name: int(life) for name, life in re.findall(r"^(\w+) (\d+)$", output, re.MULTILINE)}


def assert_adds_up(test, samples, output, within=0.05):
    """A thread lives on a little after it has spoken, and bears its parent's name at first."""
    test.assertTrue(lives(output))
    for name, life in lives(output).items():
        tid = next(sample["tid"] for sample in samples if sample["comm"] == name)
        own = [sample for sample in samples if sample["tid"] == tid]
        span = own[-1]["time"] - min(sample["time"] - sample["period"] for sample in own)
        test.assertAlmostEqual(time_of(own) / span, 1, delta=within, msg=name)
        test.assertGreater(time_of(own), 0.7 * life, name)


def assert_kinds_and_wakers(test, samples, wakers=True, interrupts=True):
    """For the mode "blocked"."""
    for function, kind, waker in (("await_lock", "lock", "release_lock"),
                                  ("await_network", "network", "answer"), ("nap", "sleep", None)):
        wait = longest(blocked_in(samples, function))
        test.assertEqual((wait["wait"], wait["end"]), (kind, "root"))
        if wakers and waker:
            test.assertTrue(passes(wait["waker"], waker), wait["waker"])
            test.assertEqual((wait["waker"]["tid"], wait["waker"]["end"]), (wait["pid"], "root"))
        elif wakers and interrupts:
            test.assertEqual(wait["waker"]["comm"], "[interrupt]")
            test.assertTrue(all(frame["kernel"] for frame in wait["waker"]["frames"]))


def assert_long_waits_stand_out(test, samples, count):
    """For the mode "exchange", whose five slow waits hide among `count` quick ones."""
    slow = [s for s in samples if s["state"] == "blocked" and passes(s, "slow_exchange")]
    test.assertEqual(len([s for s in samples if passes(s, "nap") and s["state"] == "blocked"
                          and s["period"] >= 15e6]), 5)
    test.assertGreater(time_of(s for s in samples if passes(s, "slow_exchange")), 5 * 18e6)
    test.assertLessEqual({sample["end"] for sample in slow}, {"root"})
    # Sampling keeps about one for each millisecond of each thread, after a burst on each CPU.
    test.assertLess(len(samples), min(2 * count, 2 * time_of(samples) / 1e6) + 3000)


def exchange_times(output):
    """The nanoseconds that the quick and the slow exchanges took, by the program's own clock."""
    return tuple(map(int, re.search(r"(?m)^(\d+) (\d+)$", output).groups()))


def assert_true_shares(test, samples, output):
    """Of `waiting uneven`."""
    quick, slow = (time_of(sample for sample in samples if passes(sample, name))
                   for name in ("quick_exchange", "slow_exchange"))
    true_quick, true_slow = exchange_times(output)
    true_share = true_quick / (true_quick + true_slow)
    test.assertAlmostEqual(quick / (quick + slow), true_share, delta=0.05)


def assert_not_starved(test, running, rounds):
    """Of `waiting brief`, whose brief threads take the periods that its busy one has begun."""
    busy = [sample for sample in running if sample["comm"] == "echo"]
    spun = rounds * 1e6 / 6
    test.assertGreater(time_of(busy), 0.7 * spun)
    test.assertGreater(sum(passes(sample, "echo_unevenly") for sample in busy), 0.3 * spun / 1e6)
