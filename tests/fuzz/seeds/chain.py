"""From each labelled PC in real code, a chain of its return addresses, with a dump and without."""
from fuzz.seeds.programs import programs

REGISTERS, DUMP, PC = 0x07, 0x08, 0x30
STACK, STACK_WORDS = 0xe0, 8


def seeds():
    for program in programs():
        returns = [offset for offset in program.returns if offset < STACK][2::-1]
        words = ([STACK + 2, returns[0], STACK + 4, *returns[1:]] * STACK_WORDS)[:STACK_WORDS]
        for pc in (offset for offset in program.pcs if offset < STACK):
            for flags, registers in ((PC, []), (PC | REGISTERS | DUMP, [STACK, returns[0], STACK])):
                yield bytes([program.arch, flags, pc, *registers, 1 + len(returns), pc, *returns,
                             *words]) + program.sections[".text"]
