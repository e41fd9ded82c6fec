"""The BPF collector on each kernel that it serves. Debian 12's stash the stacks of waits and
report each switch themselves; on newer ones the collector does without both."""
import unittest
from dataclasses import replace

from guests import guest
from guests.test_guests import Booted, in_guest
from record import depths, waiting

EXPORT = "unspool export -q --format jsonl -o"
LOOPBACK = "ifconfig lo up"


def deep(program):
    """Longer runs would use up the collector's share of an emulated CPU."""
    return in_guest("".join(f"""
        unspool record -N -e cpu-clock:u -F 200 {program} {arguments}
        {EXPORT} {arguments.split()[0]}""" for arguments in ("wide 180", "holes 160 thread")))


def walls(arguments):
    return in_guest(f"{LOOPBACK}\nunspool record -N --wall {arguments}\n{EXPORT} samples")


class Collector(Booted):
    @classmethod
    def add_programs(cls, image, suffix, triplet):
        for name, module in (("depths", depths), ("waiting", waiting)):
            program = module.build(image.root / "bin" / (name + suffix), compiler=f"{triplet}-gcc")
            image.add_libraries(program, triplet)

    @classmethod
    def fill(cls, image):
        cls.add_programs(image, "", cls.port.triplet)

    def setUp(self):
        super().setUp()
        self.assertIn("(with BPF)", self.read("stderr"))

    def assert_deep_stacks_are_whole(self):
        for mode in ("wide", "holes"):
            depths.assert_whole(self, self.samples(mode), mode)

    @deep("depths")
    def test_deep_stacks(self):
        self.assert_deep_stacks_are_whole()

    @walls("waiting blocked 300")
    def test_kinds_and_wakers(self):
        waiting.assert_kinds_and_wakers(self, self.samples())
        waiting.assert_adds_up(self, self.samples(), self.read("stdout"))

    @walls("waiting exchange 2000")
    def test_short_waits(self):
        waiting.assert_long_waits_stand_out(self, self.samples(), 2000)
        waiting.assert_adds_up(self, self.samples(), self.read("stdout"))

    @in_guest(f"""
        {LOOPBACK}
        waiting blocked 600000 &
        sleep 0.1
        unspool record -N --wall -a --duration 0.2
        {EXPORT} samples --pid $!
        kill $!""")
    def test_sleepers_of_the_whole_machine(self):
        waiting.assert_kinds_and_wakers(self, self.samples(), wakers=False)


class CollectorAmd64(Collector, unittest.TestCase):
    port, cpu = guest.AMD64, "Nehalem"

    @walls("--duration 2 waiting stuck 2000")
    def test_a_wait_that_begins_in_a_flood_and_outlasts_the_recording(self):
        wait = waiting.longest(waiting.blocked_in(self.samples(), "get_stuck"))
        self.assertEqual((wait["wait"], wait["end"]), ("pipe", "root"))

    @in_guest(f"""
        {LOOPBACK}
        unspool record -N -e cpu-clock -e syscalls:sys_enter_write --filter 'count == 1' \\
            waiting blocked 10
        {EXPORT} filtered --event syscalls:sys_enter_write
        unspool record -N --wall --no-bpf waiting blocked 300
        {EXPORT} samples""")
    def test_tracepoints_filtered_and_as_wakers(self):
        self.assertEqual([waiting.passes(s, "answer") for s in self.samples("filtered")], [True])
        waiting.assert_kinds_and_wakers(self, self.samples(), interrupts=False)


class CollectorNewerAmd64(CollectorAmd64):
    port = replace(guest.AMD64, newer_kernel=True)


class CollectorPpc64el(Collector, unittest.TestCase):
    """Debian 12's kernel has no BTF."""
    port, cpu = replace(guest.PPC64EL, newer_kernel=True), "power9"


class CollectorArm64(Collector, unittest.TestCase):
    port, cpu = guest.ARM64, "cortex-a72"

    @classmethod
    def fill(cls, image):
        super().fill(image)
        cls.add_programs(image, "-32", "arm-linux-gnueabihf")

    @deep("depths-32")
    def test_deep_stacks_of_a_32_bit_task(self):
        self.assert_deep_stacks_are_whole()

    @walls("waiting-32 blocked 300")
    def test_waits_of_a_32_bit_task(self):
        waiting.assert_kinds_and_wakers(self, self.samples())
