"""What more kernels make of a task's registers and stack, with stock perf and with our recorder."""
import unittest
from collections import Counter

from guests import guest
from guests.test_guests import Guest, in_guest, records
from record.workload import path_of
from support.program import symbols

# Who may call each function of visits.c.
CALLERS = {
    "main": {None},
    "spin": {"on_signal", "on_siginfo"},
    "on_signal": {"send_signals"},
    "on_siginfo": {"send_signals"},
    "send_signals": {"main"},
    "read_zeros": {"main", "variable_frame"},
    "fault": {"variable_frame"},
    "variable_frame": {"descend"},
    "descend": {"main", "descend"},
}
PERF = "perf record --no-bpf-event -e cpu-clock -c 200000"
RECORD = "unspool record -e cpu-clock -c 200000"
VISITS = "visits{} 300; unspool export -q --format jsonl -o samples"


def visits_path(sample):
    return [name for name in symbols(sample) if name in CALLERS]


def is_true_visit(sample):
    path = visits_path(sample)
    return (all(caller in CALLERS[name] for name, caller in zip(path, path[1:]))
            and (sample["end"] != "root" or path[-1:] == ["main"]))


def may_be_rewritten(sample):
    """The kernel sets one register after another as it delivers a signal, or returns from one."""
    first = next((frame for frame in sample["frames"] if not frame["kernel"]), None)
    return sample["frames"][0]["kernel"] and first and (
        first["symbol"] in ("kill", "on_signal", "on_siginfo") or first["dso"].startswith("["))


class Kernel(Guest):
    # What is slow to emulate and the same on every CPU is left to the guests of test_guests.py.
    test_deep_recursion = test_whole_machine = None

    @classmethod
    def fill(cls, image):
        super().fill(image)
        image.add_workload("visits", source=guest.HERE / "visits.c")
        image.add_workload("visits-O0", "-O0", source=guest.HERE / "visits.c")

    def is_beyond_reach(self, sample):
        return False

    def assert_visits(self, arch=None):
        """Between the first call and the last no stack is false, and nearly all are whole."""
        samples = self.samples()
        inside = [i for i, sample in enumerate(samples) if visits_path(sample)[1:]]
        whole, short = Counter(), []
        for sample in samples[inside[0]:inside[-1]]:
            self.assertEqual(sample["arch"], arch or self.arch)
            self.assertTrue(is_true_visit(sample) or may_be_rewritten(sample), symbols(sample))
            if sample["end"] == "root" and is_true_visit(sample):
                whole.update([*set(visits_path(sample)), "all",
                              *["kernel"] * sample["frames"][0]["kernel"]])
            elif not self.is_beyond_reach(sample):
                short.append((sample["end"], symbols(sample)))
        self.assertLess(len(short), 0.03 * whole["all"], short[:10])
        for part in ("on_signal", "on_siginfo", "read_zeros", "fault", "kernel"):
            self.assertGreater(whole[part], 3, part)

    @records("-e cpu-clock:u plain family 100")
    def test_children_threads_and_exec(self):
        self.assert_whole_family()

    @in_guest(f"{PERF} --call-graph dwarf {VISITS.format('')}")
    def test_stock_perf_in_system_calls_faults_and_signals(self):
        self.assert_visits()

    @in_guest(f"{RECORD} {VISITS.format('-O0')}")
    def test_frames_that_hang_on_the_frame_pointer(self):
        self.assert_visits()


class Armhf(Kernel, unittest.TestCase):
    port, arch, pc = guest.ARMHF, "arm", "pc"
    cpu = "cortex-a15"
    frame_pointers = ["-marm", "-mapcs-frame", "-fno-omit-frame-pointer"]


class Riscv64(Kernel, unittest.TestCase):
    port, arch, pc = guest.RISCV64, "riscv64", "pc"
    cpu = "rv64"

    @in_guest("""
        unspool record -e cpu-clock:u plain huge 50 2>refused
        echo 1 >/proc/sys/net/core/bpf_jit_enable
        unspool record -e cpu-clock:u plain huge 150
        unspool export -q --format jsonl -o samples
        unspool record -e cpu-clock:u --off-cpu plain naps 20
        unspool export -q --format jsonl --event offcpu-time -o waits""")
    def test_collector(self):
        """Debian leaves the kernel's JIT off here."""
        self.assertIn("net.core.bpf_jit_enable=1", self.read("refused"))
        self.assertNotIn("without BPF", self.read("stderr"))
        self.assert_true_paths(self.samples())
        self.assertIn(["nap", "long_nap", "main"], list(map(path_of, self.samples("waits"))))


class Loong64(Kernel, unittest.TestCase):
    port, arch, pc = guest.LOONG64, "loongarch64", "PC"
    cpu = "la464"


class Mips(Kernel):
    pc = "PC"

    def is_beyond_reach(self, sample):
        """A system call does not save the frame pointer."""
        return (sample["end"], visits_path(sample)[-1:], sample["frames"][0]["kernel"]) == (
            "unknown-register", ["variable_frame"], True)

    @in_guest("unspool record -g true 2>message || true")
    def test_frame_pointers_keep_the_leafs_caller(self):
        self.assertIn("follows no frame pointers; leave out -g", self.read("message"))

    @in_guest("dmesg")
    def test_our_registers_draw_no_warning_from_the_kernel(self):
        """Steps run in the order of their names, so stock perf has not yet asked for $26."""
        self.assertIn("Linux version", self.read("stdout"))
        self.assertNotIn("perf_reg_value", self.read("stdout"))


class Mips64el(Mips, unittest.TestCase):
    port, arch = guest.MIPS64EL, "mips64el"
    cpu = "5KEf"

    @classmethod
    def fill(cls, image):
        super().fill(image)
        image.add_workload("visits-o32", source=guest.HERE / "visits.c", triplet="mipsel-linux-gnu")

    @in_guest(f"{RECORD} {VISITS.format('-o32')}")
    def test_o32_task(self):
        self.assert_visits(arch="mipsel")


class Mipsel(Mips, unittest.TestCase):
    port, arch = guest.MIPSEL, "mipsel"
    cpu = "24Kf"

    @classmethod
    def fill(cls, image):
        super().fill(image)
        image.add_workload("visits-mips16", "-mips16", "-g0", source=guest.HERE / "visits.c")

    @in_guest(f"{RECORD} {VISITS.format('-mips16')}")
    def test_mips16_without_tables(self):
        self.assert_visits()
