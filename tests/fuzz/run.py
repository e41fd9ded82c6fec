"""Runs libFuzzer targets, each from its seeds and past findings. `make fuzz` calls this."""
import argparse
import importlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
NAMES = sorted(path.stem.removeprefix("fuzz_") for path in HERE.glob("fuzz_*.c"))


def write_seeds(name, folder):
    """seeds/NAME.py has a function seeds() that yields bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(importlib.import_module(f"fuzz.seeds.{name}").seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
    return sorted(folder.glob("seed-*"))


def fuzz(name, build, seconds, seed):
    corpus, findings = build / "corpus" / name, HERE / "findings" / name
    write_seeds(name, corpus)
    findings.mkdir(parents=True, exist_ok=True)
    log = build / f"{name}.log"
    with log.open("wb") as output:
        status = subprocess.run(
            [build / f"fuzz_{name}", f"-max_total_time={seconds}", f"-seed={seed}", "-timeout=25",
             "-rss_limit_mb=2560", "-print_final_stats=1", f"-artifact_prefix={findings}/",
             "-report_slow_units=25", corpus, findings],
            stdout=output, stderr=subprocess.STDOUT).returncode
    text = log.read_text(errors="replace")
    runs = re.search(r"number_of_executed_units: (\d+)", text)
    if status or not runs:
        print(f"{name}: FAILED; the input is kept in {findings}\n{text[-6000:]}", flush=True)
        return False
    print(f"{name}: {int(runs[1]):,} inputs in {seconds} s, no finding", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_intermixed_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(
            lambda name: fuzz(name, options.build.resolve(), options.seconds, options.seed),
            options.names))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
