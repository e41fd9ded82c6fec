"""Has the agent sample a whole guest through many short processes, JITs and replaced binaries, and
fails unless its memory, descriptors and disk stay flat. The store is down, so the spool fills."""
import argparse
import re
import sys

from guests import guest
from guests.store import START_STORE, STORE_URL, add_store
from support.program import ROOT

SPOOL_KIB = 32


def fill(image):
    add_store(image, "printf 'Status: 503 Busy\\r\\n\\r\\n'")
    image.add_workload("churn", "-static", "-D_GNU_SOURCE", source=ROOT / "bench/workloads/churn.c")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=100000)
    processes = parser.parse_args().processes
    script = (f"{START_STORE}\nunspool agent -a --push {STORE_URL} --interval 1s --spool state "
              f"--spool-size {SPOOL_KIB}K churn {processes} || [ $? = 1 ]")
    out = guest.boot(guest.AMD64, "Nehalem", "soak", fill, {"soak": script},
                     seconds=300 + processes // 10) / "soak"
    rows = [[int(number) for number in row] for row in
            re.findall(r"^(\d+) (\d+) (\d+) (\d+) \d+$", (out / "stdout").read_text(), re.M)]
    print((out / "stderr").read_text())
    if len(rows) != 10:
        sys.exit("the soak did not finish")
    print(f"{'processes':>11} {'private MB':>10} {'descriptors':>12} {'disk KB':>8}")
    for done, private, descriptors, disk in rows:
        print(f"{done:11,} {private / 1024:10.1f} {descriptors:12} {disk:8}")
    # The first half lets the tables reach their size. A request may be open as the count is taken.
    _, memory, descriptors, _ = map(max, zip(*rows[:5]))
    _, last_memory, last_descriptors, disk = map(max, zip(*rows))
    if last_memory > 1.1 * memory or last_descriptors > descriptors + 4 or disk > SPOOL_KIB:
        sys.exit("the agent did not stay flat")


if __name__ == "__main__":
    main()
