"""A tiny x86-64 program with known frames, and recordings of it, on any host."""
import re
import struct

from support.perfdata import Recording
from support.program import ProgramTest

TOOLS = "x86_64-linux-gnu-"
BASE, STACK_TOP = 0x400000, 0x7ffc0000
PID = 5_000_000  # of no real process, in whose mount namespace perf would look for the toy
BP, SP, IP = 6, 7, 8

# Every function makes one call and has a frame of 1 KiB, its return address included.
FRAME = 1024
CALLS = {"main": "left", "left": "middle", "right": "middle", "middle": "leaf", "leaf": "leaf"}
SOURCE = """
.macro function name, callee
    .globl \\name
    .type \\name, @function
\\name:
    .cfi_startproc
    .ifc \\name, _start
    .cfi_undefined rip
    .endif
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    sub $1008, %rsp
    call \\callee
after_\\name:
    add $1008, %rsp
    pop %rbp
    .cfi_def_cfa rsp, 8
    ret
    .cfi_endproc
    .size \\name, . - \\name
.endm
function _start, main
""" + "".join(f"function {name}, {callee}\n" for name, callee in CALLS.items())


class ToyTest(ProgramTest):
    """self.at maps each function to the address after its call, and self.start to its first."""

    def setUp(self):
        super().setUp()
        self.need(TOOLS + "as", TOOLS + "ld", TOOLS + "nm", TOOLS + "objcopy")
        self.toy = self.dir / "toy"
        (self.dir / "toy.s").write_text(SOURCE)
        self.command(TOOLS + "as", "toy.s", "-o", "toy.o")
        self.command(TOOLS + "ld", "--eh-frame-hdr", "--build-id=0x1234abcd", "toy.o", "-o", "toy")
        listing = self.command(TOOLS + "nm", "toy").stdout.decode()
        self.start = {name: int(address, 16)
                      for address, name in re.findall(r"(\w+) [tT] (\w+)", listing)}
        self.at = {name: self.start["after_" + name] for name in ["_start", *CALLS]}
        self.command(TOOLS + "objcopy", "-w", "-N", "after_*", "toy")

    def recording(self, dump=0, **event):
        recording = Recording()
        recording.event(**({"user_regs": 0xff0fff, "stack": dump} if dump else {}), **event)
        recording.comm(PID, "toy", exec=True)
        self.map(recording, PID)
        return recording

    def map(self, recording, pid):
        recording.mmap(pid, BASE + 0x1000, 0x1000, self.toy, offset=0x1000)

    def dump(self, recording, path, pid=PID, **sample):
        """Adds a sample with a stack dump; `path` names its functions, innermost first."""
        sp = STACK_TOP - FRAME * (len(path) - 1)
        stack = b"".join(bytes(FRAME - 16) + struct.pack("<2Q", sp + FRAME * n - 16, self.at[name])
                         for n, name in enumerate(path[1:], 2))
        ip = self.at[path[0]]
        recording.sample(pid, ip, regs={IP: ip, SP: sp, BP: sp + FRAME - 16},
                         stack=stack + bytes(FRAME), **sample)

    def read(self, recording, *flags):
        recording.write(self.dir / "perf.data")
        return self.samples(*flags)
