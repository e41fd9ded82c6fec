"""Recordings with known costs, of an x86-64 program with source lines and an inlined call."""
import re

from support.perfdata import KERNEL, MODE_KERNEL, MODE_USER, USER, Recording
from support.program import ProgramTest

TOOLS = "x86_64-linux-gnu-"
MILLISECOND = 1_000_000
JIT_BASE, KERNEL_BASE = 0x7f0000000000, 0xffffffff81000000
DEPTH_LIMIT = 8

# Never run: each SPOT is only an address that a made-up sample can have in its stack.
SOURCE = """#define SPOT(name) __asm__ volatile("spot_" #name ": nop")
static inline __attribute__((always_inline)) void copy(void);
void digit(void)
{
\tSPOT(digit);
}
void parse(void)
{
    SPOT(parse);
    copy();
    SPOT(parse_call);
}
void walk(void) { SPOT(walk); }
void draw(void) { SPOT(draw); }
void main(void)
{
    SPOT(main);
}
#line 40 "/usr/include/library.h"
static inline void copy(void) { SPOT(copy); }
"""

# Samples of a millisecond each, outermost frame first. One of DEPTH_LIMIT frames is broken.
USUAL = {
    "main parse": 20,
    "main copy": 10,
    "main parse_call digit": 30,
    "main walk walk walk digit": 15,
    "main walk": 5,
    "main draw jit:shader": 9,
    "main draw kernel:sys_write": 7,
    "walk " * DEPTH_LIMIT: 4,
}


class ShopTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.need(TOOLS + "gcc", TOOLS + "nm", TOOLS + "objcopy")
        self.generated, self.kernel_symbols = [], ["_text", "sys_write", "_etext"]
        self.places = ["--symfs", "root", "--kallsyms", "kallsyms"]
        (self.dir / "root/tmp").mkdir(parents=True)
        (self.dir / "kallsyms").write_text("".join(
            f"{KERNEL_BASE + 256 * i:x} T {name}\n" for i, name in enumerate(self.kernel_symbols)))
        self.compile(SOURCE)

    def compile(self, source, name="shop"):
        """Builds the program that the next recording is of."""
        self.name, program = name, self.dir / "root" / name
        (self.dir / "shop.c").write_text(source)
        self.command(TOOLS + "gcc", "-g", "-w", "-nostdlib", "-static", "-Wl,-e,main", "shop.c",
                     "-o", program)
        listing = self.command(TOOLS + "nm", program).stdout.decode()
        self.spots = {spot: int(address, 16)
                      for address, spot in re.findall(r"(\w+) t spot_(\w+)", listing)}
        self.command(TOOLS + "objcopy", "-w", "-N", "spot_*", program)

    def address(self, frame):
        kind, _, name = frame.partition(":")
        if kind == "kernel":
            return KERNEL_BASE + 256 * self.kernel_symbols.index(name)
        if kind != "jit":
            return self.spots[frame]
        if name not in self.generated:
            self.generated.append(name)
        return JIT_BASE + 16 * self.generated.index(name)

    def begin(self, pids=(7,), **event):
        recording = Recording()
        recording.event(**{"period": MILLISECOND, "max_stack": DEPTH_LIMIT, **event})
        recording.kernel_mmap(KERNEL_BASE, 1 << 20)
        for pid in pids:
            recording.comm(pid, self.name, exec=True)
            recording.mmap(pid, 0x401000, 0x1000, "/" + self.name, offset=0x1000)
            recording.mmap(pid, JIT_BASE, 1 << 20, "//anon")
        return recording

    def add(self, recording, stacks, pid=7, **sample):
        """A stack is a tuple of frames, or one text of them. Samples are a millisecond apart."""
        for stack, count in stacks.items():
            frames = stack.split() if isinstance(stack, str) else stack
            addresses = [self.address(frame) for frame in reversed(frames)]
            kernel = [address for address in addresses if address >= KERNEL_BASE]
            user = [address + (i > 0) for i, address in enumerate(addresses[len(kernel):])]
            chain = [KERNEL, *kernel] * bool(kernel) + [USER, *user]
            for _ in range(count):
                recording.time += MILLISECOND - 1000
                recording.sample(pid, addresses[0], chain,
                                 mode=MODE_KERNEL if kernel else MODE_USER, **sample)
        return recording

    def save(self, recording, name="perf.data"):
        lines = (f"{JIT_BASE + 16 * i:x} 10 {name}\n" for i, name in enumerate(self.generated))
        (self.dir / "root/tmp/perf-7.map").write_text("".join(lines), errors="surrogateescape")
        recording.write(self.dir / name)

    def record(self, stacks=USUAL, name="perf.data", **event):
        self.save(self.add(self.begin(**event), stacks), name)

    def view(self, *arguments, **options):
        return self.text(*arguments, *self.places, **options)

    def table(self, *arguments):
        """The rows under a report's titles, as lists of cells."""
        lines = self.view(*arguments).split("\n\n", 1)[1].splitlines()[1:]
        return [re.findall(r"[-+\d.]+ [num]?s\b|\S+", line) for line in lines]
