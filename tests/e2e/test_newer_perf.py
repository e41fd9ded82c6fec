"""What perf has added to the format since 6.1, in generated files."""
import json
import struct

from support import perfdata as p
from support import recordings
from support.program import ProgramTest

SECOND, MADE_UP_TIME = 10**9, 2**64 - 2**32
WAIT_FIELDS = p.BASIC | p.RAW | p.CGROUP


def packed_waits(**options):
    """As `perf record --off-cpu` writes them: thread 8 of process 7 waits 0.6 s, then 0.05 s."""
    r = p.Recording(**options)
    r.event("dummy", p.BASIC, config=9)
    event = r.event("offcpu-time", WAIT_FIELDS, config=10, period=1)
    r.comm(7, "app", exec=True)
    r.mmap(7, 0x400000, 0x1000, "/opt/app")
    r.fork(7, 7, tid=8)
    r.sample(99, 0xffffffff81000000, event=event, time=2 * SECOND, mode=p.MODE_KERNEL,
             raw=r.words([7 << 32 | 8, 6 * 10**8, 3, p.USER, 0x400100, 0x400200, 1]))
    r.sample(0, 0, event=event, time=MADE_UP_TIME, period=0,
             raw=r.words([8 << 32 | 7, 5 * 10**7, 2, p.USER, 0x400300, 1]))
    return r


class NewerPerf(ProgramTest):
    def read(self, r, *flags, **options):
        r.write(self.dir / "perf.data", **options)
        return self.samples(*flags)

    def test_new_features_and_records_are_known_and_exported(self):
        r = recordings.plain()
        r.features.update({32: bytes(16), 33: r.pack("II", 62, 0), 34: r.pack("I", 64)})
        r.record(85, bytes(64))
        r.record(86, bytes(128))
        r.write(self.dir / "perf.data")
        self.assertEqual(self.unspool("info").stderr, b"")
        self.unspool("export", "--format", "perf", "-o", "copy.data")
        bitmap, = struct.unpack_from("<Q", (self.dir / "copy.data").read_bytes(), 72)
        self.assertEqual(bitmap >> 32, 7)

    def test_the_elf_machine_narrows_the_architecture_down(self):
        for name, machine, arch in (("x86", 62, "x86_64"), ("riscv", 243, "riscv64"),
                                    (None, 183, "aarch64"), ("x86_64", 3, "x86_64"),
                                    ("i686", 3, "i386")):
            with self.subTest(name=name, machine=machine):
                r = recordings.plain(name, samples=1)
                r.features[33] = r.pack("II", machine, 0)
                self.assertEqual(self.read(r)[0]["arch"], arch)

    def test_waits_in_raw_data_are_unpacked(self):
        for arch in "x86_64", "s390x":
            with self.subTest(arch):
                direct, summed = self.read(packed_waits(arch=arch))
                for sample in direct, summed:
                    self.assertEqual((sample["pid"], sample["tid"], sample["comm"]), (7, 8, "app"))
                self.assertEqual((direct["time"], direct["period"]), (2 * SECOND, 6 * 10**8))
                self.assertEqual([f["ip"] for f in direct["frames"]], ["0x400100", "0x400200"])
                self.assertEqual((summed["time"], summed["period"]), (0, 5 * 10**7))
                self.assertEqual(summed["frames"][0]["dso"], "/opt/app")

    def test_unpacked_waits_survive_an_export_and_a_killed_recorder(self):
        whole = self.read(packed_waits(attr_size=144))
        self.unspool("export", "--format", "perf", "-o", "copy.data")
        self.assertEqual(self.samples("-i", "copy.data"), whole)
        killed = self.read(packed_waits(attr_size=144), killed=True)
        self.assertEqual([(s["event"], s["period"]) for s in killed],
                         [(s["event"], s["period"]) for s in whole])

    def test_a_range_of_time_says_that_it_cannot_hold_summed_waits(self):
        packed_waits().write(self.dir / "perf.data")
        result = self.unspool("info", "--json", "--time", "+0.1s,")
        self.assertEqual(json.loads(result.stdout)["period_sum"], 5 * 10**8)
        self.assertIn(b"leaves out 1 sums of waits", result.stderr)

    def test_each_counter_of_a_group_is_an_event(self):
        r = p.Recording()
        group = p.READ_GROUP | p.READ_ID
        leader = r.event("cycles", type=0, read_format=group)
        member = r.event("faults", config=2, period=0, read_format=group)
        r.comm(7, "app")
        for cycles, faults, ip in (1000, 5, 0x100), (2000, 5, 0x200), (3000, 12, 0x300):
            r.sample(7, ip, chain=[p.USER, ip], counts=[(cycles, leader.id), (faults, member.id)])
        self.assertEqual([s["event"] for s in self.read(r)], ["cycles"] * 3)
        self.assertEqual([(s["event"], s["period"], s["frames"][0]["ip"])
                          for s in self.samples("--event", "faults")],
                         [("faults", 5, "0x100"), ("faults", 7, "0x300")])
        late = self.samples("--event", "faults", "--time", "+1us,")
        self.assertEqual([s["period"] for s in late], [7])
        self.assertIn(b"you can see faults", self.unspool("report").stderr)

    def test_vector_registers_are_stepped_over(self):
        r = p.Recording()
        event = r.event(fields=p.IP | p.TID, user_regs=1 << 7 | 1 << 8 | 1 << 32, stack=8,
                        intr_regs=1)
        vectors = [2, 4, 1, 1, *range(9)]
        r.record(9, r.words([0x100]) + r.pack("ii", 7, 7) + r.words(
            [6, 0x7000, 0x100, 5, *vectors, 8, 0, 8, 6, 77, *vectors]), p.MODE_USER)
        self.assertTrue(event.fields & p.REGS_INTR)
        sample, = self.read(r, "--regs")
        self.assertEqual(sample["user_regs"], {"abi": "64", "values": {
            "sp": "0x7000", "ip": "0x100", "reg32": "0x5"}})
        self.assertEqual(sample["intr_regs"]["values"], {"ax": "0x4d"})
