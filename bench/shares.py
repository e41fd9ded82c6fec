"""Where the time of a command of ours goes, from a recording of it by ourselves."""
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from measure import UNSPOOL, Command, environment

# A stack belongs to the first part of which it has a function. Only the parts that are not serial
# run on more than one thread at a time.
PARTS: list[tuple[str, bool, set[str]]] = [
    ("inflating debug sections", True, {"us_section_contents"}),
    ("kallsyms", True, {"us_kallsyms_load"}),
    ("naming", False, {"us_describe", "us_name"}),
    ("first-time rules", False, {"work_out"}),
    ("interning", False, {"us_stack_tree_add"}),
    ("parsing and unwinding", False, {"us_worker_run"}),
    ("reading, ordering, adding up", True, {"us_tally_read"}),
    ("call tree and writing", True, {"us_write_folded", "write_stacks"}),
    ("starting and exiting", True, set()),
]
SERIAL = {name for name, serial, _ in PARTS if serial}


def shares(command: Command, home: Path, runs: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        recording = Path(scratch) / "self.data"
        loop = f'for run in $(seq {runs}); do "$@" >/dev/null 2>&1; done'
        subprocess.run([UNSPOOL, "record", "-q", "-N", "-F", "4000", "-o", recording, "--", "sh",
                        "-c", loop, "sh", *command], env=environment(home), check=True)
        stacks = subprocess.run([UNSPOOL, "export", "--format", "folded", "-q", "-i", recording,
                                 "--comms", "unspool"], env=environment(home), check=True,
                                stdout=subprocess.PIPE, text=True).stdout
    weights: Counter[str] = Counter()
    for line in stacks.splitlines():
        stack, _, weight = line.rpartition(" ")
        functions = {frame.split(" ")[0] for frame in stack.split(";")}
        part = next(name for name, _, marks in PARTS if not marks or marks & functions)
        weights[part] += int(weight)
    return {name: weights[name] / weights.total() for name, _, _ in PARTS}


def speedup(serial_share: float, cores: int) -> float:
    """Amdahl's law. It errs low, as serial parts can run beside each other."""
    return 1 / (serial_share + (1 - serial_share) / cores)
