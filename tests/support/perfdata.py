"""Writes perf.data for tests, independently of the program's own writer.

    r = Recording("aarch64")
    r.comm(7, "app", exec=True)
    r.mmap(7, 0x400000, 0x1000, "/bin/app")
    r.sample(7, 0x400100, chain=[USER, 0x400100, 0x400200])
    r.write(folder / "perf.data")

Without a call of event() there is one cpu-clock event with call chains. For stack dumps:

    r.event(user_regs=0xff0fff, stack=8192)
    r.sample(7, 0x400100, regs={7: sp, 8: 0x400100}, stack=dump)    # keys are perf's register bits

Every record is a microsecond later than the last unless it is given a `time`.
"""
import struct
from dataclasses import dataclass
from pathlib import Path

# Markers in a call chain.
HV, KERNEL, USER, USER_DEFERRED, GUEST, GUEST_KERNEL, GUEST_USER = (
    2**64 - n for n in (32, 128, 512, 640, 2048, 2176, 2560))
# The `mode` of a sample or mapping.
MODE_KERNEL, MODE_USER, MODE_HV, MODE_GUEST_KERNEL, MODE_GUEST_USER = range(1, 6)
ABI_NONE, ABI_32, ABI_64 = range(3)

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP,
 DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT) = (1 << n for n in range(25))
BASIC = IDENTIFIER | IP | TID | TIME | CPU | PERIOD

READ_ENABLED, READ_RUNNING, READ_ID, READ_GROUP, READ_LOST = (1 << n for n in range(5))
BRANCH_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 11, 1 << 17, 1 << 19
EXCLUDE_USER, EXCLUDE_KERNEL, EXCLUDE_HV = 1 << 4, 1 << 5, 1 << 6
FREQUENCY, SAMPLE_ID_ALL, EXCLUDE_CALLCHAIN_USER = 1 << 10, 1 << 18, 1 << 22
USE_CLOCK_ID, DEFER_CALLCHAIN = 1 << 25, 1 << 38

BIG_ENDIAN_ARCHS = {"ppc", "ppc64", "s390x", "mips", "mips64"}
SMALL_ARCHS = {"i386", "i686", "arm", "armv7l", "ppc", "mips", "mipsel"}


@dataclass
class Event:
    name: str
    id: int
    fields: int
    type: int = 1
    config: int = 0
    period: int = 1000
    flags: int = SAMPLE_ID_ALL
    user_regs: int = 0
    intr_regs: int = 0
    stack: int = 0
    max_stack: int = 0
    read_format: int = 0
    branch_type: int = 0
    clock: int = 0


def padded(data, unit=8):
    return data + bytes(-len(data) % unit)


def as_bytes(text):
    return text if isinstance(text, bytes) else str(text).encode(errors="surrogateescape")


def bits(mask):
    return [bit for bit in range(256) if mask >> bit & 1]


def c_string(text, unit=8):
    return padded(as_bytes(text) + b"\0", unit)


class Recording:
    """`arch` is spelled as by uname; None leaves it out. `records` is the list of their bytes."""

    def __init__(self, arch="x86_64", big_endian=None, kernel="6.1.0", attr_size=128):
        self.big_endian = arch in BIG_ENDIAN_ARCHS if big_endian is None else big_endian
        self.abi = ABI_32 if arch in SMALL_ARCHS else ABI_64
        self.attr_size = attr_size
        self.events, self.records, self.build_ids = [], [], []
        self.time = 1_000_000_000
        texts = {3: "host", 4: kernel, 6: arch}
        self.features = {id: self.string(text) for id, text in texts.items() if text}

    def pack(self, layout, *values):
        return struct.pack((">" if self.big_endian else "<") + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        data = c_string(text, 64)
        return self.pack("I", len(data)) + data

    def event(self, name="cpu-clock", fields=BASIC | CALLCHAIN, **attr):
        """Takes the fields of Event. Asking for registers or a dump adds their sample fields."""
        event = Event(name, 100 + len(self.events), fields, **attr)
        for asked, field in ((event.user_regs, REGS_USER), (event.intr_regs, REGS_INTR),
                             (event.stack, STACK_USER), (event.branch_type, BRANCH_STACK),
                             (event.read_format, READ)):
            event.fields |= field if asked else 0
        self.events.append(event)
        return event

    def build_id(self, path, build_id, mode=MODE_USER):
        """Lists a binary in the header. The id is bytes or hex."""
        data = bytes.fromhex(build_id) if isinstance(build_id, str) else build_id
        body = self.pack("i20sB3x", -1, data, min(len(data), 20)) + c_string(path, 64)
        self.build_ids.append(self.framed(67, body, mode | 0x8000))

    def framed(self, type, body, misc=0):
        return self.pack("IHH", type, misc, 8 + len(body)) + body

    def record(self, type, body=b"", misc=0):
        """Appends any record as it is."""
        self.records.append(self.framed(type, body, misc))

    def round(self):
        self.record(68)

    def stamped(self, type, body, misc=0, pid=0, tid=None, time=None):
        """Appends a record of the kernel's, with the sample id that the first event asks for."""
        event, time = self._first_event(), self._tick(time)
        if event.flags & SAMPLE_ID_ALL:
            body += self._chosen(event, [
                (TID, self._task(pid, tid)), (TIME, time), (ID, event.id), (STREAM_ID, event.id),
                (CPU, 0), (IDENTIFIER, event.id)])
        self.record(type, body, misc)

    def comm(self, pid, name, tid=None, exec=False, time=None):
        self.stamped(3, self._task(pid, tid) + c_string(name), 0x2000 * exec, pid, tid, time)

    def mmap(self, pid, start, length, path, offset=0, build_id=None, executable=True, inode=0,
             mode=MODE_USER, tid=None, time=None):
        if build_id:
            data = bytes.fromhex(build_id) if isinstance(build_id, str) else build_id
            identity, mode = self.pack("B3x20s", min(len(data), 20), data), mode | 0x4000
        else:
            identity = self.pack("IIQQ", 0, 0, inode, 0)
        body = (self._task(pid, tid) + self.words([start, length, offset]) + identity
                + self.pack("II", 5 if executable else 3, 2) + c_string(path))
        self.stamped(10, body, mode if executable else mode | 0x2000, pid, tid, time)

    def kernel_mmap(self, start, length, path="[kernel.kallsyms]_text", offset=None):
        body = self._task(-1, 0) + self.words([start, length, start if offset is None else offset])
        self.stamped(1, body + c_string(path), MODE_KERNEL, time=0)

    def fork(self, pid, parent, tid=None, parent_tid=None, synthesized=False, time=None):
        """A new thread is fork(pid, pid, tid=...)."""
        self._task_record(7, pid, parent, tid, parent_tid, 0x2000 * synthesized, time)

    def exit(self, pid, tid=None, time=None):
        self._task_record(4, pid, pid, tid, tid, 0, time)

    def lost(self, count, time=None):
        self.stamped(2, self.words([self._first_event().id, count]), time=time)

    def deferred_chain(self, pid, cookie, chain, tid=None, time=None):
        self.stamped(22, self.words([cookie, len(chain), *chain]), MODE_USER, pid, tid, time)

    def sample(self, pid, ip, chain=(), regs=None, stack=b"", intr_regs=None, abi=None, tid=None,
               time=None, period=None, cpu=0, mode=MODE_USER, event=None, address=0, raw=b"",
               branches=(), counts=((0, 0),), tail=b""):
        """`branches` are (from, to) and `counts` are (value, id). Registers left out are zero."""
        event, abi = event or self._first_event(), self.abi if abi is None else abi
        raw = padded(bytes(4) + raw)[4:]
        body = self._chosen(event, [
            (IDENTIFIER, event.id), (IP, ip), (TID, self._task(pid, tid)), (TIME, self._tick(time)),
            (ADDR, address), (ID, event.id), (STREAM_ID, event.id), (CPU, self.pack("II", cpu, 0)),
            (PERIOD, event.period if period is None else period),
            (READ, self._counts(event.read_format, counts)),
            (CALLCHAIN, self.words([len(chain), *chain])), (RAW, self.pack("I", len(raw)) + raw),
            (BRANCH_STACK, self._branches(event.branch_type, branches)),
            (REGS_USER, self._regs(event.user_regs, regs, abi)),
            (STACK_USER, self._stack(event.stack, stack)), (WEIGHT | WEIGHT_STRUCT, 0),
            (DATA_SRC, 0), (TRANSACTION, 0),
            (REGS_INTR, self._regs(event.intr_regs, intr_regs, abi)), (PHYS_ADDR, 0), (CGROUP, 0),
            (DATA_PAGE_SIZE, 4096), (CODE_PAGE_SIZE, 4096), (AUX, self.words([8, 0]))])
        self.record(9, body + tail, mode)

    def attr(self, event):
        flags = int(f"{event.flags:064b}"[::-1], 2) if self.big_endian else event.flags
        attr = self.pack("II5Q24x2QIiQ4xH", event.type, self.attr_size, event.config, event.period,
                         event.fields, event.read_format, flags, event.branch_type,
                         event.user_regs, event.stack, event.clock, event.intr_regs,
                         event.max_stack)
        return attr.ljust(self.attr_size, b"\0")[:self.attr_size]

    def to_bytes(self, pipe=False, killed=False):
        """`killed` gives the file that a killed perf leaves: no data size and no features."""
        self._first_event()
        magic, data = self.words([0x32454C4946524550]), b"".join(self.records)
        features = {12: self._event_descriptions(), **self.features}
        features = {id: features[id] for id in sorted(features) if features[id] is not None}
        if pipe:
            return b"".join([
                magic, self.words([16]),
                *(self.framed(64, self.attr(e) + self.words([e.id])) for e in self.events),
                *(self.framed(80, self.words([id]) + body) for id, body in features.items()),
                *self.build_ids, data])
        if self.build_ids:
            features = dict(sorted({2: b"".join(self.build_ids), **features}.items()))
        ids = self.words([event.id for event in self.events])
        attrs = b"".join(self.attr(event) + self.words([104 + 8 * i, 8])
                         for i, event in enumerate(self.events))
        start, mask = 104 + len(ids) + len(attrs), sum(1 << id for id in features)
        header = magic + self.words([
            104, self.attr_size + 16, 104 + len(ids), len(attrs), start, 0 if killed else len(data),
            0, 0, *(mask >> shift & 2**64 - 1 for shift in range(0, 256, 64))])
        table, offset = b"", start + len(data) + 16 * len(features)
        for body in features.values():
            table += self.words([offset, len(body)])
            offset += len(body)
        return header + ids + attrs + data + (b"" if killed else b"".join([table,
                                                                           *features.values()]))

    def write(self, path, **options):
        Path(path).write_bytes(self.to_bytes(**options))
        return path

    def _first_event(self):
        return self.events[0] if self.events else self.event()

    def _tick(self, time):
        self.time += 1000
        return self.time if time is None else time

    def _task(self, pid, tid):
        return self.pack("ii", pid, pid if tid is None else tid)

    def _task_record(self, type, pid, parent, tid, parent_tid, misc, time):
        time = self._tick(time)
        body = self.pack("iiiiQ", pid, parent, tid or pid, parent_tid or parent, time)
        self.stamped(type, body, misc, pid, tid, time)

    def _chosen(self, event, values):
        return b"".join(value if isinstance(value, bytes) else self.words([value])
                        for field, value in values if event.fields & field)

    def _counts(self, layout, counts):
        times = [0] * len(bits(layout & (READ_ENABLED | READ_RUNNING)))
        rows = [[value] + [id] * bool(layout & READ_ID) + [0] * bool(layout & READ_LOST)
                for value, id in counts]
        if layout & READ_GROUP:
            return self.words([len(rows), *times, *(word for row in rows for word in row)])
        return self.words([rows[0][0], *times, *rows[0][1:]])

    def _branches(self, layout, branches):
        return self.words([len(branches), *[0] * bool(layout & BRANCH_HW_INDEX),
                           *(word for branch in branches for word in (*branch, 0)),
                           *[0] * len(branches) * bool(layout & BRANCH_COUNTERS)])

    def _regs(self, mask, regs, abi):
        if regs is None or abi == ABI_NONE:
            return self.words([ABI_NONE])
        return self.words([abi, *(regs.get(bit, 0) for bit in bits(mask))])

    def _stack(self, room, stack):
        if not stack:
            return self.words([0])
        stack = stack[:room]
        return self.words([room]) + stack.ljust(room, b"\xa5") + self.words([len(stack)])

    def _event_descriptions(self):
        return self.pack("II", len(self.events), self.attr_size) + b"".join(
            self.attr(event) + self.pack("I", 1) + self.string(event.name) + self.words([event.id])
            for event in self.events)
