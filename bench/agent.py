#!/usr/bin/env python3
"""Measures `unspool agent` at its defaults: what it costs and sends on a busy machine, whether it
stays flat through a soak, and whether a fleet's profiles survive a restart of the Collector.
`make bench-soak` has the long soak, of a whole machine."""
import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from measure import ROOT, UNSPOOL, Command, environment

SOURCES = ROOT / "bench" / "workloads"
CPUS = len(os.sched_getaffinity(0))
TICKS = os.sysconf("SC_CLK_TCK")
INTERVAL = 15  # the agent's default
START_SECONDS = INTERVAL + 2
# One of each in turn, for every CPU.
BUSY = ["while :; do python3 '{0}/interpreter.py' 1; done",
        "while :; do c++ -O2 -S -o /dev/null '{0}/templates.cc'; done"]


class Store(BaseHTTPRequestHandler):
    received = 0

    def do_POST(self) -> None:
        Store.received += len(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, format: str, *_: object) -> None:
        pass


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / TICKS


def busy_machine(home: Path, url: str, intervals: int) -> None:
    """The first interval loads libraries and binaries once, so its cost is given apart."""
    script = " & ".join(BUSY[cpu % len(BUSY)].format(SOURCES) for cpu in range(CPUS)) + " & wait"
    seconds = START_SECONDS + intervals * INTERVAL
    with subprocess.Popen(["sh", "-c", script], env=environment(home), start_new_session=True,
                          stdout=subprocess.DEVNULL, cwd=home) as load:
        try:
            command: Command = [UNSPOOL, "agent", "--push", url, "-p", str(load.pid), "--duration",
                                str(seconds + 1)]
            with subprocess.Popen(command, env=environment(home)) as agent:
                time.sleep(START_SECONDS)
                start = cpu_seconds(agent.pid)
                time.sleep(intervals * INTERVAL)
                steady = cpu_seconds(agent.pid) - start
                status = Path(f"/proc/{agent.pid}/status").read_text()
        finally:
            os.killpg(load.pid, signal.SIGKILL)
    if agent.returncode:
        raise SystemExit("the agent failed")
    peak = int(re.findall(r"VmHWM:\s+(\d+)", status)[0])
    daily = Store.received * 86400 / seconds
    print(f"{CPUS} busy CPUs for {seconds} s")
    print(f"  CPU      {100 * steady / (intervals * INTERVAL) / CPUS:.2f}% of the machine (target "
          f"0.5%), after {start:.2f} s for the start and the first interval")
    print(f"  memory   {peak / 1024:.0f} MB at its peak (target 100 MB)")
    print(f"  traffic  {daily / 1e6:.1f} MB a day; 10,000 such machines send "
          f"{daily * 1e4 / 1e9:.0f} GB a day, or {daily * 1e4 * 8 / 86400 / 1e6:.1f} Mbit/s")


def soak(home: Path, url: str, processes: int) -> None:
    subprocess.run(["cc", "-O1", "-g", "-D_GNU_SOURCE", "-Wl,--build-id", SOURCES / "churn.c", "-o",
                    home / "churn"], check=True)
    start = time.monotonic()
    command: Command = [UNSPOOL, "agent", "-q", "--push", url, "--spool", "state", "--interval",
                        "1s", "./churn", str(processes)]
    said = subprocess.run(command, env=environment(home), cwd=home, stdout=subprocess.PIPE,
                          text=True, check=True).stdout
    rows = [[int(number) for number in row]
            for row in re.findall(r"^(\d+) (\d+) (\d+) (\d+) (\d+)\s*$", said, re.MULTILINE)]
    if len(rows) != 10:
        raise SystemExit(f"the soak did not finish:\n{said}")
    print(f"Soak of its own children, {time.monotonic() - start:.0f} s")
    print(f"{'processes':>11} {'private MB':>10} {'descriptors':>12} {'disk KB':>8} {'CPU s':>6}")
    for done, private, descriptors, disk, ticks in rows:
        print(f"{done:11,} {private / 1024:10.1f} {descriptors:12} {disk:8} {ticks / TICKS:6.2f}")


def fleet() -> None:
    subprocess.run([sys.executable, "-B", "-m", "unittest", "-v", "current.test_collector.Fleet"],
                   cwd=ROOT / "tests", check=True)


def main() -> None:
    parts = ["busy", "soak", "fleet"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--intervals", type=int, default=2, help="of the busy machine")
    parser.add_argument("--processes", type=int, default=10000, help="in the soak")
    arguments = parser.parse_args()
    with HTTPServer(("127.0.0.1", 0), Store) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{store.server_port}"
        for part in arguments.only or parts:
            with tempfile.TemporaryDirectory(prefix="unspool-bench-") as home:
                if part == "busy":
                    busy_machine(Path(home), url, arguments.intervals)
                elif part == "fleet":
                    fleet()
                else:
                    soak(Path(home), url, arguments.processes)
        store.shutdown()


if __name__ == "__main__":
    main()
