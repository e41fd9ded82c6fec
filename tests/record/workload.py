"""Builds workload.c, and judges recorded stacks by its true call paths."""
import re
import subprocess
from pathlib import Path

SOURCE = Path(__file__).with_name("workload.c")
SECRET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZABCDEF"
FRAME_POINTERS = ["-fno-omit-frame-pointer"]

# Who may call each function; None stands for the C library's start-up code.
CALLERS = {
    "main": {None},
    "thread_main": {None},
    "leaf": {"middle", "after_call"},
    "middle": {"outer"},
    "after_call": {"outer"},
    "outer": {"main", "recurse", "hold_secret", "thread_main", "forked"},
    "clock_milliseconds": {"outer", "main", "read_clock"},
    "recurse": {"main", "recurse"},
    "hold_secret": {"main", "huge_frame"},
    "nap": {"short_naps", "long_nap"},
    **{name: {"main"} for name in ("huge_frame", "forked", "run_threads", "short_naps",
                                   "long_nap", "read_clock", "touch_pages")},
}


def build(path, *flags, compiler="cc", source=SOURCE):
    subprocess.run([compiler, "-O2", "-g", "-fno-optimize-sibling-calls", "-pthread",
                    "-D_GNU_SOURCE", "-Wl,--build-id", *flags, source, "-o", path], check=True)
    return path


def path_of(sample):
    """The workload's functions in a jsonl sample, innermost first."""
    return [frame["symbol"] for frame in sample["frames"]
            if not frame["kernel"] and frame["symbol"] in CALLERS]


def is_true_path(path):
    return bool(path) and all(caller in CALLERS[name]
                              for name, caller in zip(path, path[1:] + [None]))


def spinning(samples):
    """The samples taken in the workload's two hot loops, bar those of a task that was killed
    there and has lost its stack. The recorder, which -a samples too, has its own `leaf`."""
    return [sample for sample in samples if path_of(sample)[:1] in (["leaf"], ["after_call"])
            and sample["comm"] != "unspool"
            and not any(frame["symbol"] == "do_exit" for frame in sample["frames"])]


def perf_stacks(text):
    """The symbols of each sample in `perf script -F tid,ip,sym`."""
    return [re.findall(r"^\t *[0-9a-f]+ (.*?) *$", block, re.MULTILINE)
            for block in text.split("\n\n") if block.strip()]
