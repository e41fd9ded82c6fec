import gzip
import lzma

from support import recordings as r
from support.program import ROOT


def seeds():
    for arch, mask in ("x86_64", r.X86_REGS), ("aarch64", r.ARM64_REGS), ("ppc64", r.PPC_REGS):
        for options in {}, {"pipe": True}, {"killed": True}:
            yield r.rich(arch, mask).to_bytes(**options)
    for arch in "armv7l", "i686", "riscv64", "s390x", None:
        yield r.plain(arch, samples=3).to_bytes()
    for second_form in False, True:
        yield r.compress_records(r.rich(), second_form=second_form).to_bytes(pipe=second_form)
    for compress in gzip.compress, lzma.compress, r.zstd:
        yield compress(r.plain(samples=3).to_bytes(pipe=True))
    traced = r.plain(samples=3)
    traced.events[0].type = 2
    traced.features[1] = r.tracing_data(traced, "sched", "sched_switch", 0)
    traced.features[129] = b"event_type_info\0cpu-cycles,0,0\0"
    traced.record(71, traced.words([8, 0, 0, 0, 0]))
    traced.records.append(bytes(8))
    yield traced.to_bytes()
    yield (ROOT / "tests/fixtures/recordings/trailer-1.data").read_bytes()
    yield (ROOT / "tests/fixtures/recordings/trailer-2.data").read_bytes()
