"""Small recordings that between them use every part of the format."""
import subprocess

from support import perfdata as p

EVERY_FIELD = (1 << 24) - 1
X86_REGS, ARM64_REGS, PPC_REGS = 0xff0fff, (1 << 33) - 1, (1 << 45) - 1


def zstd(data, *options):
    return subprocess.run(["zstd", "-q", *options], input=data, stdout=subprocess.PIPE,
                          check=True).stdout


def plain(arch="x86_64", samples=20, **options):
    """One process with recorded chains. Sample n has period n + 1."""
    r = p.Recording(arch, **options)
    r.build_id("/opt/app", "ab" * 20)
    r.comm(7, "app", exec=True)
    r.mmap(7, 0x400000, 0x1000, "/opt/app")
    for n in range(samples):
        r.sample(7, 0x400100 + 4 * n, chain=[p.USER, 0x400100 + 4 * n, 0x400800], period=n + 1)
        if n % 8 == 7:
            r.round()
    r.exit(7)
    return r


def rich(arch="x86_64", mask=X86_REGS):
    """Two events, one of them with every field, and each kind of record that we interpret."""
    r = p.Recording(arch)
    first = r.event("cycles", EVERY_FIELD, type=0, user_regs=mask, intr_regs=mask, stack=64,
                    read_format=31, branch_type=p.BRANCH_HW_INDEX | p.BRANCH_COUNTERS)
    second = r.event("faults", config=2, flags=p.SAMPLE_ID_ALL | p.DEFER_CALLCHAIN)
    r.kernel_mmap(0xffffffff81000000, 0x100000)
    r.comm(7, "app", exec=True)
    r.mmap(7, 0x400000, 0x1000, "/opt/app", build_id="cd" * 8)
    r.mmap(7, 0x500000, 0x1000, "//anon")
    r.fork(8, 7)
    r.stamped(17, r.pack("QIHH", 0xffffffffc0000000, 64, 1, 0) + p.c_string("bpf_prog"))
    regs = {bit: 0x400200 + bit for bit in p.bits(mask)}
    r.sample(7, 0x400100, chain=[p.USER, 0x400100], regs=regs, intr_regs=regs, raw=b"raw",
             stack=bytes(range(40)), branches=[(0x400010, 0x400020)],
             counts=[(5, first.id), (6, second.id)], period=3)
    r.sample(8, 0xffffffff81000010, event=second, mode=p.MODE_KERNEL, period=4,
             chain=[p.KERNEL, 0xffffffff81000010, p.USER_DEFERRED, 77])
    r.lost(9)
    r.deferred_chain(8, 77, [0x400300, 0x400400])
    r.round()
    r.exit(8)
    return r


def compress_records(r, piece=100, second_form=False):
    """Turns the records into one zstd stream, in pieces that they straddle."""
    stream, r.records = zstd(b"".join(r.records)), []
    for start in range(0, len(stream), piece):
        payload = stream[start:start + piece]
        if second_form:
            r.record(83, r.words([len(payload)]) + p.padded(payload))
        else:
            r.record(81, payload)
    return r


def tracing_data(r, system, name, id, fields="", wording='""'):
    """The section in which perf keeps the formats of tracepoints."""
    def sized(data):
        return r.words([len(data)]) + data

    return p.padded(b"".join([
        b"\x17\x08Dtracing0.6\0", bytes([r.big_endian, 8]), r.pack("I", 4096),
        b"header_page\0", sized(b""), b"header_event\0", sized(b""), r.pack("II", 0, 1),
        system.encode() + b"\0", r.pack("I", 1),
        sized(f"name: {name}\nID: {id}\nformat:\n{fields}\nprint fmt: {wording}\n".encode()),
        r.pack("IIQ", 0, 0, 0)]))
