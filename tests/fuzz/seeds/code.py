"""Each labelled place in real code, with a symbol and without."""
from fuzz.seeds.programs import programs

EXACT, HAS_SYMBOL = 1, 2


def seeds():
    for program in programs():
        for how, sites in ((EXACT, program.pcs), (0, program.returns)):
            for site in sites:
                for symbol in (0, HAS_SYMBOL):
                    yield (bytes([program.arch, how | symbol]) + site.to_bytes(2, "little")
                           + program.sections[".text"])
