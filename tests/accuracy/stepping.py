"""Steps a program under qemu-user, and turns the result into a recording whose truth is known."""
import dataclasses
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, NamedTuple

from accuracy.builds import Build
from accuracy.targets import SKIP, Target
from support import perfdata

PID = 100
PAGE = 4096
SAMPLE_HEAD = struct.Struct("=2Q48Q")


class Sample(NamedTuple):
    logged: tuple[int, ...]
    truth: tuple[int, ...]
    dump: bytes


@dataclass(frozen=True)
class Mapping:
    start: int
    end: int
    offset: int
    path: str  # empty for qemu's page of signal trampolines

    @property
    def name(self) -> str:
        return "/" + (Path(self.path).name or "trampolines.so")


def step(build: Build, program: Path, plugin: Path, folder: Path) -> None:
    target, root = build.target, build.root
    options = (f"{plugin},sp={target.logged(target.sp)},link={target.logged(target.link)},"
               f"spare_link={target.logged(target.spare_link)},word={target.word},"
               f"from_entry={int(not build.program.unseen_frames)},jumps={build.program.jumps}")
    libraries = root / target.libraries.relative_to("/")
    prefix = libraries.parent if libraries.name == "lib" else root
    subprocess.run([shutil.which(f"qemu-{target.qemu}") or f"qemu-{target.qemu}", "-seed", "1",
                    "-singlestep", "-d", "cpu,nochain", "-plugin", options, *target.qemu_flags,
                    "-L", prefix, "-E", f"LD_LIBRARY_PATH={libraries}", "-E", "GOMAXPROCS=1",
                    "-E", "GODEBUG=asyncpreemptoff=1", program],
                   cwd=folder, env={}, check=True, timeout=600)


def read_samples(path: Path) -> Iterator[Sample]:
    data, at = path.read_bytes(), 0
    while at < len(data):
        depth, size, *logged = SAMPLE_HEAD.unpack_from(data, at)
        truth = struct.unpack_from(f"={depth}Q", data, at + SAMPLE_HEAD.size)
        at += SAMPLE_HEAD.size + 8 * depth + size
        yield Sample(tuple(logged), truth, data[at - size:at])


def code_mappings(path: Path, samples: list[Sample]) -> Iterator[Mapping]:
    """qemu maps no guest page as executable; those in which the program ran are."""
    pages = {address // PAGE * PAGE for sample in samples for address in sample.truth}
    for line in path.read_text().splitlines():
        start, end, _, offset, _, _, *name = line.split(maxsplit=6)
        mapping = Mapping(int(start, 16), int(end, 16), int(offset, 16), "".join(name))
        used = [page for page in pages if mapping.start <= page < mapping.end]
        if used:
            yield mapping if name else Mapping(used[0], used[0] + PAGE, PAGE, "")


def write_trampoline_library(target: Target, page: Path, library: Path) -> None:
    """qemu has no vDSO. This stands in for one, with `page` at file offset PAGE. It has CFI only
    on 64-bit Power, where qemu's signal frame could not be known by the kernel's layout."""
    before, after = "", ""
    if target.signal_registers is not None:
        dwarf = {**{number: number for number in range(32)}, 32: 67, 35: 66, 36: 65}
        before = ".cfi_startproc\n.cfi_signal_frame\n.cfi_return_column 67\n" + "".join(
            f".cfi_offset {number}, {target.signal_registers + 8 * slot}\n"
            for slot, number in dwarf.items())
        after = ".cfi_endproc\n"
    driver = target.clang if target.no_libc else [target.gcc]
    subprocess.run([*driver, "-shared", "-nostdlib", f"-Wl,-z,max-page-size={PAGE}",
                    "-o", library, "-x", "assembler", "-"], check=True, text=True,
                   input=f'.text\n.balign {PAGE}\n{before}.incbin "{page}"\n{after}')
    assert library.read_bytes()[PAGE:2 * PAGE] == page.read_bytes()


def write_symfs(build: Build, program: Path, mappings: list[Mapping], folder: Path) -> None:
    (folder / "symfs").mkdir()
    for mapping in mappings:
        copy = folder / "symfs" / mapping.name[1:]
        if not mapping.path:
            write_trampoline_library(build.target, folder / "trampolines", copy)
        elif build.hidden and program.samefile(mapping.path):
            subprocess.run([build.target.objcopy, "--strip-all",
                            *(f"--remove-section={name}" for name in build.hidden), program, copy],
                           check=True, capture_output=True)
        else:
            shutil.copyfile(mapping.path, copy)


def write_recording(target: Target, mappings: list[Mapping], samples: list[Sample],
                    path: Path) -> None:
    recording = perfdata.Recording(target.uname)
    event = recording.event(fields=perfdata.IP | perfdata.TID | perfdata.TIME, stack=65528,
                            user_regs=sum(1 << bit for bit in target.bits if bit != SKIP))
    recording.comm(PID, "program", exec=True)
    for mapping in mappings:
        recording.mmap(PID, mapping.start, mapping.end - mapping.start, mapping.name,
                       mapping.offset)
    width = 2**(8 * target.word) - 1
    for sample in samples:
        trimmed = dataclasses.replace(event, stack=-(-len(sample.dump) // 8) * 8)
        regs = {bit: value & width for bit, value in zip(target.bits, sample.logged)}
        recording.sample(PID, sample.truth[0], regs=regs, stack=sample.dump, event=trimmed)
    recording.write(path)


def record(build: Build, program: Path, plugin: Path, folder: Path,
           every: int) -> tuple[list[Sample], list[Mapping]]:
    """Leaves symfs and every-N.data in `folder`. The program is stepped only if the folder does
    not hold its samples already."""
    is_new = not (folder / "symfs").exists()
    if is_new:
        step(build, program, plugin, folder)
    samples = list(read_samples(folder / "samples"))
    mappings = list(code_mappings(folder / "maps", samples))
    recording = folder / f"every-{every}.data"
    if not recording.exists():
        write_recording(build.target, mappings, samples[::every], recording)
    if is_new:
        write_symfs(build, program, mappings, folder)
    return samples[::every], mappings
