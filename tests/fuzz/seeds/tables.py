"""From each labelled PC in real code with its CFI, a stack full of its return addresses."""
from fuzz.seeds.programs import ADDRESSES, programs

REGISTERS = 34


def part(data):
    return len(data).to_bytes(2, "little") + data


def seeds():
    for program in programs():
        returns = [ADDRESSES[".text"] + offset for offset in program.returns]
        for order in ("little", "big"):
            stack = b"".join(address.to_bytes(8, order) for address in returns * 8)
            for pc in (offset for offset in program.pcs if offset < 256):
                registers = bytes([pc]) + returns[0].to_bytes(2, "little") * REGISTERS
                yield bytes([program.arch, 0]) + b"".join(
                    map(part, [registers, stack, *program.sections.values()]))
