#!/usr/bin/env python3
"""Measures `unspool agent` at its defaults: what it costs and sends on a busy machine, whether it
stays flat through a soak, and whether a fleet's profiles survive a restart of the Collector."""
import argparse
import os
import re
import shutil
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
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unspool"
CPUS = len(os.sched_getaffinity(0))
TICKS = os.sysconf("SC_CLK_TCK")
# One of each in turn, for every CPU.
BUSY = ["while :; do python3 '{0}/interpreter.py' 1; done",
        "while :; do c++ -O2 -S -o /dev/null '{0}/templates.cc'; done"]
# A small spool fills early in the soak, and so shows that its cap holds.
SOAK = ["--spool", "state", "--spool-size", "32K", "--interval", "1s"]


class Store(BaseHTTPRequestHandler):
    received = 0

    def do_POST(self) -> None:
        Store.received += len(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, format: str, *_: object) -> None:
        pass


def busy_machine(home: Path, url: str, seconds: int) -> None:
    script = " & ".join(BUSY[cpu % len(BUSY)].format(SOURCES) for cpu in range(CPUS)) + " & wait"
    with subprocess.Popen(["sh", "-c", script], env=environment(home), start_new_session=True,
                          stdout=subprocess.DEVNULL, cwd=home) as load:
        try:
            command: Command = ["/usr/bin/time", "-f", "%U %S %M", UNSPOOL, "agent", "--push", url,
                                "-p", str(load.pid), "--duration", str(seconds)]
            said = subprocess.run(command, env=environment(home), stderr=subprocess.PIPE, text=True,
                                  check=True).stderr
        finally:
            os.killpg(load.pid, signal.SIGKILL)
    user, system, peak = map(float, said.split()[-3:])
    daily = Store.received * 86400 / seconds
    print(f"{CPUS} busy CPUs for {seconds} s, start-up included: {said.splitlines()[-2]}")
    print(f"  CPU      {100 * (user + system) / seconds / CPUS:.2f}% of the machine (target 0.5%)")
    print(f"  memory   {peak / 1024:.0f} MB at its peak (target 100 MB)")
    print(f"  traffic  {daily / 1e6:.1f} MB a day; 10,000 such machines send "
          f"{daily * 1e4 / 1e9:.0f} GB a day, or {daily * 1e4 * 8 / 86400 / 1e6:.1f} Mbit/s")


def soak_own_children(home: Path, url: str, processes: int) -> str:
    command: Command = [UNSPOOL, "agent", "-q", "--push", url, *SOAK, "./churn", str(processes)]
    return subprocess.run(command, env=environment(home), cwd=home, stdout=subprocess.PIPE,
                          text=True, check=True).stdout


def soak_guest(home: Path, processes: int) -> str:
    """The whole of a machine that has no network, with this one's build and libraries."""
    if os.uname().machine != "x86_64":
        raise SystemExit("the guest needs an x86-64 host")
    debian, root = CACHE / "guests" / "soak", home / "root"
    subprocess.run([ROOT / "tests/guests/fetch", "amd64", "linux-image-cloud-amd64", debian],
                   check=True, stdout=sys.stderr)
    curl = next(Path("/usr/lib").glob("*/libcurl.so.4"))
    needs = subprocess.run(["ldd", UNSPOOL, curl], stdout=subprocess.PIPE, text=True, check=True)
    for library in {str(curl), *re.findall(r"(/\S+) \(0x", needs.stdout)}:
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    for program in UNSPOOL, home / "churn", debian / "root/bin/busybox":
        shutil.copy(program, root)
    (root / "init").write_text(f"""#!/busybox sh
/busybox mkdir /proc /sys /tmp
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sysfs /sys
/unspool agent -a --push http://127.0.0.1:4318 {' '.join(SOAK)} ./churn {processes}
/busybox poweroff -f
""")
    (root / "init").chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initrd", shell=True, cwd=root,
                   check=True)
    qemu: Command = ["qemu-system-x86_64", "-accel", "kvm", "-accel", "tcg", "-m", "1024", "-nic",
                     "none", "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
                     "-kernel", next((debian / "root/boot").glob("vmlinuz*")), "-initrd",
                     home / "initrd", "-append", "console=ttyS0 quiet panic=-1"]
    return subprocess.run(qemu, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def soak(home: Path, url: str, processes: int, in_guest: bool) -> None:
    subprocess.run(["cc", "-O1", "-g", "-D_GNU_SOURCE", "-Wl,--build-id", SOURCES / "churn.c", "-o",
                    home / "churn"], check=True)
    start = time.monotonic()
    said = soak_guest(home, processes) if in_guest else soak_own_children(home, url, processes)
    rows = [[int(number) for number in row]
            for row in re.findall(r"^(\d+) (\d+) (\d+) (\d+) (\d+)\s*$", said, re.MULTILINE)]
    if len(rows) != 10:
        raise SystemExit(f"the soak did not finish:\n{said}")
    print(f"Soak of {'a whole guest' if in_guest else 'its own children'}, "
          f"{time.monotonic() - start:.0f} s")
    print(f"{'processes':>11} {'memory MB':>10} {'descriptors':>12} {'disk KB':>8} {'CPU s':>6}")
    for done, resident, descriptors, disk, ticks in rows:
        print(f"{done:11,} {resident / 1024:10.1f} {descriptors:12} {disk:8} {ticks / TICKS:6.2f}")


def fleet() -> None:
    subprocess.run([sys.executable, "-B", "-m", "unittest", "-v", "current.test_collector.Fleet"],
                   cwd=ROOT / "tests", check=True)


def main() -> None:
    parts = ["busy", "soak", "guest", "fleet"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append",
                        help="by default all but guest, the soak of a whole machine in qemu")
    parser.add_argument("--seconds", type=int, default=45, help="of the busy machine")
    parser.add_argument("--processes", type=int, default=100000, help="in a soak")
    arguments = parser.parse_args()
    with HTTPServer(("127.0.0.1", 0), Store) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{store.server_port}"
        for part in arguments.only or ["busy", "soak", "fleet"]:
            with tempfile.TemporaryDirectory(prefix="unspool-bench-") as home:
                if part == "busy":
                    busy_machine(Path(home), url, arguments.seconds)
                elif part == "fleet":
                    fleet()
                else:
                    soak(Path(home), url, arguments.processes, part == "guest")
        store.shutdown()


if __name__ == "__main__":
    main()
