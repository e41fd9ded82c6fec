"""Builds small programs, and asks unspool for the names of their addresses."""
import re
import struct
from pathlib import Path

from support.perfdata import USER, Recording
from support.program import ROOT, ProgramTest

SOURCES = ROOT / "tests/fixtures/names"
PID, BASE, PAGE = 77, 0x50000000, 4096


class Binary:
    """What binutils say of an ELF file, as it was when this was made."""

    def __init__(self, test, path):
        self.path = test.dir / path
        text = test.command("readelf", "-lnsSW", self.path).stdout.decode()
        self.offset, self.address, self.size = (int(number, 16) for number in re.search(
            r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", text).groups())
        found = re.search(r"Build ID: (\w+)", text)
        self.id = found and found.group(1)
        self.symbols = {name: int(value, 16) for value, name in re.findall(
            r"(?m)^ *\d+: (\w+) +\w+ (?:FUNC|NOTYPE) .* \d+ (\S+)$", text)}
        self.sections = {name: (int(address, 16), int(offset, 16), int(size, 16))
                         for name, address, offset, size in re.findall(
                             r"\] (\.\S+) +\w+ +(\w+) (\w+) (\w+)", text)}

    def addresses(self, section=".text", step=1):
        start, _, size = self.sections[section]
        return range(start, start + size, step)

    def record(self, addresses, path=None, with_id=True, arch="x86_64"):
        """A sample at each link-time address."""
        recording, skew = Recording(arch), self.address % PAGE
        recording.mmap(PID, BASE + self.address - skew, -(-(self.size + skew) // PAGE) * PAGE,
                       path or self.path, self.offset - skew, self.id if with_id else None)
        for address in addresses:
            recording.sample(PID, BASE + address, chain=[USER, BASE + address])
        return recording


def by_id(build_id, suffix=""):
    return Path(".build-id", build_id[:2], build_id[2:] + suffix)


class NamesTest(ProgramTest):
    def build(self, *flags, compiler="gcc", output="app", sources=("main.c", "other.c")):
        self.need(compiler, "readelf")
        self.command(compiler, "-O2", "-Wl,--build-id", *(SOURCES / name for name in sources),
                     *flags, "-o", output)
        return Binary(self, output)

    def put(self, path, contents):
        """Writes bytes or text, or moves a file, to a path whose folders need not exist."""
        path = self.dir / path
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, Path):
            (self.dir / contents).rename(path)
        else:
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def frames(self, recording, *arguments, **options):
        recording.write(self.dir / "perf.data")
        return [sample["frames"][0] for sample in self.samples(*arguments, **options)]

    def names(self, recording, *arguments, **options):
        return [frame["symbol"] for frame in self.frames(recording, *arguments, **options)]

    def warnings(self, *arguments, **options):
        return self.unspool("export", "--format", "jsonl", "--lines", *arguments,
                            **options).stderr.decode()


class Jitdump:
    def __init__(self, order="<", padding=0):
        self.order = order
        self.data = self.pack("6I2Q", 0x4A695444, 1, 40, 62, padding, PID, 0, 0)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def record(self, kind, time, body):
        self.data += self.pack("IIQ", kind, 16 + len(body), time) + body

    def load(self, time, start, size, name, index=0):
        self.record(0, time, self.pack("2I4Q", PID, PID, start, start, size, index)
                    + name.encode() + bytes(1 + size))

    def move(self, time, old, new, size, index):
        self.record(1, time, self.pack("2I5Q", PID, PID, new, old, new, size, index))

    def lines(self, time, start, rows):
        self.record(2, time, self.pack("2Q", start, len(rows)) + b"".join(
            self.pack("QII", address, line, 0) + file + b"\0" for address, file, line in rows))
