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
PID, BASE, PERIOD, RUNS = 7, 0x10000000, 100_000, 7
TIME_OFFSET = 32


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
    samples = []
    for index, stack in enumerate(distinct_stacks(chance)):
        chain = [USER, *(BASE + 16 * function + 8 for function in reversed(stack))]
        recording.sample(PID, chain[1], chain, tid=PID + index % THREADS, period=PERIOD)
        samples.append(recording.records.pop())
    order = [*range(STACKS),
             *(int(STACKS * chance.random() ** 4) for _ in range(SAMPLES - STACKS))]
    chance.shuffle(order)
    for index in order:
        recording.time += PERIOD
        recording.records.append(samples[index][:TIME_OFFSET] + recording.words([recording.time])
                                 + samples[index][TIME_OFFSET + 8:])
    recording.write(folder / "perf.data")


def cpu_seconds(browser):
    """Of the page's main thread, since it began to load."""
    metrics = browser.call("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def measure(browser, page):
    """From each action to the frame that shows it: seconds on the clock, and of CPU."""
    times = {}

    def timed(name, action):
        before = 0 if name == "open" else cpu_seconds(browser)
        start = time.perf_counter()
        action()
        browser.next_frame()
        times[name] = (time.perf_counter() - start, cpu_seconds(browser) - before)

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
            browser.call("Performance.enable", timeDomain="threadTicks")
            runs = [measure(browser, page) for _ in range(RUNS)]
        finally:
            browser.close()
    for action in runs[0]:
        wall, cpu = (1000 * statistics.median(run[action][i] for run in runs) for i in (0, 1))
        print(f"{action:20}{wall:6.0f} ms{cpu:6.0f} ms of CPU")


if __name__ == "__main__":
    main()
