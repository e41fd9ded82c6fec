"""Judges the stacks of real programs, whose paths are not listed, by what their code can call."""
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

from runtimes.programs import interpreted, is_unknown

TSC = Path("/usr/share/nodejs/typescript/lib/tsc.js")
TSC_ARGUMENTS = ("--noEmit", "--typeRoots", "./none")
# Method handles call whatever they hold, and the JVM calls them on behalf of other instructions.
LINKAGE = re.compile(r"LambdaForm|\$Holder\.|VarHandleGuards|<clinit>")


def list_calls(javap: Path, classes: set[str]) -> dict[str, set[str]]:
    """For each method, the names in its calls. Generated classes are not found."""
    listing = subprocess.run([javap, "-c", "-p", *sorted(classes)], capture_output=True, text=True)
    calls: dict[str, set[str]] = defaultdict(set)
    holder = method = ""
    for line in listing.stdout.splitlines():
        if found := re.match(r"[\w ]*(?:class|interface) ([\w.$]+)", line):
            holder = found[1]
        elif found := re.match(r"  (?=\S).*?([\w.$]+)(?:\(| \{\})", line):
            name = {holder: "<init>", "static": "<clinit>"}.get(found[1], found[1])
            method = f"{holder}.{name}"
        elif found := re.search(r'// (?:Interface)?Method (?:.*\.)?"?([\w<>$]+)"?:', line):
            calls[method].add(found[1])
    return calls


def runs_of(sample: Any) -> list[list[str]]:
    """Its methods, innermost first, in runs that no native or generated code interrupts."""
    runs: list[list[str]] = [[]]
    for frame in sample["frames"]:
        if frame["symbol"]:
            runs.append([])
        for inner in frame.get("interpreted", []):
            if inner["file"]:
                runs[-1].append(inner["symbol"])
            else:
                runs.append([])
    return [run for run in runs if run]


def impossible_in_java(samples: list[Any], javap: Path) -> float:
    """Of the samples with Java frames, those in which a method has a callee that it never names."""
    stacks = [runs for runs in map(runs_of, samples) if runs]
    calls = list_calls(javap, {name.rpartition(".")[0] for runs in stacks for run in runs
                               for name in run})
    assert calls, "javap listed nothing"
    return sum(any(caller in calls and not LINKAGE.search(caller + callee) and
                   callee.rpartition(".")[2] not in calls[caller]
                   for run in runs for callee, caller in zip(run, run[1:]))
               for runs in stacks) / len(stacks)


def impossible_in_javascript(samples: list[Any], script: Path) -> float:
    """Of the samples with JavaScript frames, those in which a function of `script` that is only
    ever called by its name has a caller whose line does not name it."""
    source = script.read_text()
    lines = source.split("\n")
    uses = defaultdict(set)
    for dot, name, bracket in re.findall(r"(\.?)([\w$]+)(\(?)", source):
        uses[name].add(dot + bracket)
    direct = {name for name in re.findall(r"function (\w+)\(", source) if uses[name] == {"("}}

    def is_impossible(callee: Any, caller: Any) -> bool:
        if callee["symbol"] not in direct or callee["file"] != str(script) or is_unknown(caller):
            return False
        return caller["file"] != str(script) or (
            bool(caller["line"]) and callee["symbol"] + "(" not in lines[caller["line"] - 1])

    stacks = [frames for frames in map(interpreted, samples) if frames]
    return sum(any(map(is_impossible, frames, frames[1:])) for frames in stacks) / len(stacks)
