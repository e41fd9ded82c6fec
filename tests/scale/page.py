"""Times the flame graph's page on a made-up recording: `make bench-page`."""
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.browser import Browser
from support.perfdata import USER, Recording
from support.program import UNSPOOL

SAMPLES, STACKS, FUNCTIONS, THREADS = 1_000_000, 100_000, 20_000, 8
PID, BASE, RUNS = 7, 0x10000000, 5


def distinct_stacks(chance):
    """Each branches off an earlier one, and has 20 to 60 frames."""
    stacks = [tuple(range(40))]
    while len(stacks) < STACKS:
        depth = chance.randint(20, 60)
        shared = chance.choice(stacks)[:depth - chance.randint(2, 15)]
        stacks.append(shared + tuple(chance.choices(range(FUNCTIONS), k=depth - len(shared))))
    assert len(set(stacks)) == STACKS
    return stacks


def record(folder):
    chance = random.Random(1)
    (folder / "tmp").mkdir()
    (folder / f"tmp/perf-{PID}.map").write_text("".join(
        f"{BASE + 16 * i:x} 10 module{i % 97}::Type<int, {i}>::function{i}\n"
        for i in range(FUNCTIONS)))
    recording = Recording()
    recording.comm(PID, "app", exec=True)
    recording.mmap(PID, BASE, 16 * FUNCTIONS, "//anon")
    for thread in range(1, THREADS):
        recording.fork(PID, PID, tid=PID + thread)
    chains = [[USER, *(BASE + 16 * function + 8 for function in reversed(stack))]
              for stack in distinct_stacks(chance)]
    order = [*range(STACKS),
             *(int(STACKS * chance.random() ** 4) for _ in range(SAMPLES - STACKS))]
    chance.shuffle(order)
    for index in order:
        recording.time += 99_000
        recording.sample(PID, chains[index][1], chains[index], tid=PID + index % THREADS,
                         period=100_000)
    recording.write(folder / "perf.data")


def measure(browser, page):
    """Milliseconds from each action to the frame that shows it."""
    times = {}

    def timed(name, action):
        start = time.perf_counter()
        action()
        browser.next_frame()
        times[name] = 1000 * (time.perf_counter() - start)

    timed("open", lambda: browser.open(page, size=(1400, 900)))
    assert f"{SAMPLES:,} samples" in browser.text("#summary")
    timed("hover", lambda: browser.mouse("Moved", browser.point("#flame", 0.1, 300)))
    timed("scroll", lambda: browser.on("#graph", "it.scrollTop = 200"))
    timed("zoom", lambda: browser.click("#flame", 0.02, 100))
    timed("zoom out", lambda: browser.press("Escape"))
    browser.press("/")
    timed("type in the search", lambda: browser.press("7"))
    browser.press("Escape")
    start, end = browser.point("#timeline", 0.2), browser.point("#timeline", 0.7)
    browser.mouse("Pressed", start)
    timed("drag a range", lambda: browser.mouse("Moved", end, held=True))
    browser.mouse("Released", end)
    browser.press("r")
    timed("invert", lambda: browser.press("i"))
    assert not browser.problems, browser.problems
    return times


def main():
    with tempfile.TemporaryDirectory(prefix="unspool-page-") as name:
        folder = Path(name)
        record(folder)
        subprocess.run([UNSPOOL, "flame", "-q", "--symfs", "."], cwd=folder, check=True)
        page = folder / "flame.html"
        print(f"{SAMPLES:,} samples, {STACKS:,} stacks: {page.stat().st_size / 1e6:.1f} MB")
        browser = Browser()
        try:
            runs = [measure(browser, page) for _ in range(RUNS)]
        finally:
            browser.close()
    for action in runs[0]:
        print(f"{action:20}{statistics.median(run[action] for run in runs):6.0f} ms")


if __name__ == "__main__":
    main()
