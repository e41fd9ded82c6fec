"""Running a command and measuring what it costs."""
import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parents[1]
UNSPOOL = ROOT / "build" / "unspool"

Command = Sequence[str | Path]


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float


def from_tests(module: str) -> ModuleType:
    sys.dont_write_bytecode = True
    sys.path.append(str(ROOT / "tests"))
    return importlib.import_module(module)


def environment(home: Path) -> dict[str, str]:
    """Nearly empty: stack dumps hold the environment."""
    return {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(home)}


def run_once(command: Command, home: Path, feed: Path | None) -> Cost:
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile() as errors:
        feeder = subprocess.Popen(["cat", feed], stdout=subprocess.PIPE) if feed else None
        start = time.perf_counter()
        # A child of this process would start with the interpreter's own peak memory.
        child = subprocess.Popen(["/usr/bin/time", "-f", "%M", "-o", peak.name, *command],
                                 env=environment(home), stdout=subprocess.DEVNULL, stderr=errors,
                                 stdin=feeder.stdout if feeder else subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = status
        if feeder and feeder.stdout:
            feeder.stdout.close()
            feeder.wait()
        if status:
            errors.seek(0)
            raise SystemExit(f"{command[0]} failed: {errors.read().decode(errors='replace')}")
        return Cost(usage.ru_utime + usage.ru_stime, wall, int(peak.read()) / 1024)


def best(costs: Sequence[Cost]) -> Cost:
    """The best times, since noise only ever adds, and the worst memory."""
    return Cost(min(c.cpu for c in costs), min(c.wall for c in costs),
                max(c.megabytes for c in costs))


def measure(command: Command, home: Path, runs: int, feed: Path | None = None) -> Cost:
    return best([run_once(command, home, feed) for _ in range(runs)])


def measure_in_turns(commands: dict[str, Command], home: Path, runs: int) -> dict[str, Cost]:
    """Round by round, so that a machine that changes speed does so for all of them."""
    rounds = [{name: run_once(command, home, None) for name, command in commands.items()}
              for _ in range(runs)]
    return {name: best([costs[name] for costs in rounds]) for name in commands}


def side_by_side(recorders: dict[str, Command], workload: Command,
                 folder: Path) -> dict[str, tuple[float, float]]:
    """Runs the workload under every recorder at once, each in folder/NUMBER, and all on one CPU.
    They then meet the same machine, however its speed drifts. The recorders have the other CPUs.
    Gives the CPU time of each workload, with the interrupts that it took, and of each recorder."""
    shared, *others = sorted(os.sched_getaffinity(0))
    script = 'echo; read; TIMEFORMAT="%U %S"; { time (cd .. && "$@" &>/dev/null); } 2>cpu'
    timed: Command = ["/usr/bin/taskset", "-c", str(shared), "/usr/bin/env",
                      f"PATH={environment(folder)['PATH']}", "bash", "-c", script, "timed"]
    children = {}
    gate, latch = os.pipe()  # no workload starts before every recorder has
    for number, (who, recorder) in enumerate(recorders.items()):
        (folder / str(number)).mkdir(exist_ok=True)
        children[who] = subprocess.Popen(
            ["taskset", "-c", ",".join(map(str, others or [shared])), *recorder, *timed, *workload],
            cwd=folder / str(number), env=environment(folder), stdin=gate, stdout=subprocess.PIPE)
    for child in children.values():
        if child.stdout:
            child.stdout.readline()
    os.close(gate)
    os.close(latch)
    times = {}
    for number, (who, child) in enumerate(children.items()):
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            raise SystemExit(f"{workload[0]} failed under {who}")
        own = sum(map(float, (folder / str(number) / "cpu").read_text().split()))
        times[who] = own, usage.ru_utime + usage.ru_stime - own
    return times


def folded(recording: Path | str, *flags: str) -> Command:
    return [UNSPOOL, "export", "--format", "folded", "-i", recording, *flags]
