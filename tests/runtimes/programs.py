"""Builds the programs of this folder, and judges recorded stacks by their true call paths."""
import re
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
SOURCES = {"python": "shop.py", "java": "Shop.java", "javascript": "shop.js"}
# Whom native code, a library or generated source may call, and what must then be the next of ours.
INDIRECT = {
    "python": {"<module>": {None, "short_lived"}, "serve": {None}, "Order": {"<module>"},
               "after_even": {"even"}, "after_odd": {"odd"}},
    "java": {"main": {None}, "<clinit>": {None}, "<init>": {"<clinit>"},
             "calledBack": {"callBack"}},
    "javascript": {"(anonymous)": {None}},
}


def prepare(folder, language, java_home=None):
    """Puts the program, and what it needs, into `folder`."""
    shutil.copy(HERE / SOURCES[language], folder)
    flags = []
    if language == "java":
        flags = ["-DWITH_JNI", f"-I{java_home}/include", f"-I{java_home}/include/linux"]
        subprocess.run([f"{java_home}/bin/javac", "-J-XX:TieredStopAtLevel=1", "-J-Xshare:auto",
                        "--release", "11", "Shop.java"], cwd=folder, check=True)
    if language != "javascript":
        subprocess.run(["cc", "-O2", "-g", "-shared", "-fPIC", *flags, HERE / "native.c", "-o",
                        Path(folder) / "libnative.so"], check=True)


def java_home(javac="javac"):
    return Path(shutil.which(javac)).resolve().parents[1]


def call_sites(language):
    """For each function, the lines from which it is called, and the function that each is in."""
    sites, enclosing = {}, {}
    for number, line in enumerate((HERE / SOURCES[language]).read_text().splitlines(), 1):
        indent = len(line) - len(line.lstrip())
        if defined := re.match(r" *(?:def|function|static|public) .*?(\w+)\(.*[:{]$", line):
            enclosing = {at: name for at, name in enclosing.items() if at < indent}
            enclosing[indent] = defined[1]
        if called := re.search(r"[#/] calls (\S+)$", line):
            outer = [name for at, name in enclosing.items() if at < indent]
            sites.setdefault(called[1], {})[number] = outer[-1] if outer else None
    return sites


def interpreted(sample):
    """The interpreted frames of a jsonl sample, innermost first."""
    return [inner for frame in sample["frames"] for inner in frame.get("interpreted", [])]


def mixed(sample):
    """Its user frames of both kinds: a short name each, and the line of an interpreted one."""
    result = []
    for frame in sample["frames"]:
        result += [(short(inner["symbol"]), inner["line"])
                   for inner in frame.get("interpreted", [])]
        result += [] if frame["kernel"] else [(frame["symbol"], None)]
    return result


def short(symbol):
    return symbol.rpartition(".")[2]


def is_unknown(frame):
    return frame["symbol"].startswith("[unknown")


def is_ours(frame):
    return Path(frame["file"] or "").name in (*SOURCES.values(), "<even>", "<odd>")


def is_impossible(sample, language, sites):
    """Whether one of our functions has a caller, or a line in it, that cannot be. A stack that is
    known to be broken may end anywhere, and an unknown function may be any."""
    frames = [frame for frame in interpreted(sample) if is_ours(frame) or is_unknown(frame)]
    for callee, caller in zip(frames, frames[1:] + [None]):
        if is_unknown(callee) or (is_unknown(caller) if caller else sample["end"] != "root"):
            continue
        name = short(callee["symbol"])
        if (caller and short(caller["symbol"])) in INDIRECT[language].get(name, ()):
            continue
        lines = sites.get(name, {})
        if not caller or not (caller["line"] in lines if caller["line"] else
                              short(caller["symbol"]) in lines.values()):
            return True
    return False


def score(samples, language):
    """Shares of the samples that ran the language: whole, of frames named, and impossible."""
    ran = [sample for sample in samples if interpreted(sample) or "runtime_gap" in sample]
    frames = [frame for sample in ran for frame in interpreted(sample)]
    sites = call_sites(language)
    whole = sum(sample["end"] == "root" and bool(interpreted(sample)) for sample in ran)
    return {"samples": len(ran), "whole": whole / max(len(ran), 1),
            "named": sum(not is_unknown(frame) for frame in frames) / max(len(frames), 1),
            "impossible": sum(is_impossible(s, language, sites) for s in ran) / max(len(ran), 1)}
