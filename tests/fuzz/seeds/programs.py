"""The programs of fixtures/chains taken apart, for the seeds of the unwinder's targets."""
import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.cross import TARGETS
from support.program import ROOT

# Where fuzz_tables.c loads them.
ADDRESSES = {".text": 0x2000, ".eh_frame": 0x3000, ".eh_frame_hdr": 0x4000}


class Program(NamedTuple):
    arch: int  # as us_arch_at() counts
    sections: dict[str, bytes]
    pcs: list[int]  # offsets in .text, as are the next
    returns: list[int]


def arch_index(name):
    listed = re.search(r"all\[\] = {(.*?)}", (ROOT / "src/arch/arch.c").read_text(), re.S)
    return re.findall(r"&us_(\w+)", listed[1]).index(name)


def take_apart(source, folder):
    def tool(name, *arguments):
        return subprocess.run([f"{TARGETS[source.stem][0]}-{name}", *arguments], cwd=folder,
                              check=True, capture_output=True, text=True).stdout

    def section(name):
        tool("objcopy", "-O", "binary", "-j", name, "program", "section")
        return (folder / "section").read_bytes()

    def labels(prefix):
        return [int(address, 16) - ADDRESSES[".text"]
                for address in re.findall(rf"(?m)^(\w+) . {prefix}", table)]

    tool("gcc", "-nostdlib", "-static", "-o", "program", source, "-Wl,--eh-frame-hdr",
         *(f"-Wl,--section-start={name}={address:#x}" for name, address in ADDRESSES.items()))
    table = tool("nm", "-n", "program")
    return Program(arch_index(source.stem), {name: section(name) for name in ADDRESSES},
                   labels("at_"), labels("to_"))


@functools.cache
def programs():
    with tempfile.TemporaryDirectory() as folder:
        return [take_apart(source, Path(folder))
                for source in sorted((ROOT / "tests/fixtures/chains").glob("*.S"))
                if shutil.which(f"{TARGETS[source.stem][0]}-gcc")]
