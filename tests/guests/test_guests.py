"""The recorder on real foreign kernels. Each test names a script that runs in the guest, in a
folder of its own, and then judges on the host what that left."""
import json
import re
import subprocess
import unittest

from guests import guest
from record import workload
from record.workload import is_true_path, path_of, spinning
from support.program import UNSPOOL, symbols

READ = """
unspool export -q --format jsonl --regs -o samples
perf script -F tid,ip,sym --no-inline --max-stack 1000 >perf-script
"""
BRIEF = "sh -c 'for i in $(seq 30); do plain spin 10; done'"


def in_guest(script):
    def attach(test):
        test.script = script
        return test
    return attach


def records(arguments):
    return in_guest(f"unspool record {arguments}\n{READ}")


class Booted:
    """Boots `port` on `cpu` once, for the scripts of all the class's tests."""
    frame_pointers = workload.FRAME_POINTERS
    left_out = ()  # tests that were not asked for
    machine = {}  # further arguments of guest.boot

    @classmethod
    def fill(cls, image):
        image.add_workload("plain")
        image.add_workload("with-fp", *cls.frame_pointers)

    @classmethod
    def setUpClass(cls):
        steps = {name: getattr(cls, name).script for name in dir(cls)
                 if name.startswith("test_") and getattr(cls, name) and name not in cls.left_out}
        cls.out = guest.boot(cls.port, cls.cpu, cls.__name__, cls.fill, steps, **cls.machine)

    def setUp(self):
        self.dir = self.out / self._testMethodName
        self.assertEqual(self.read("status"), "0\n", self.read("stderr"))

    def read(self, name):
        return (self.dir / name).read_text(errors="replace")

    def samples(self, name="samples"):
        return [json.loads(line) for line in self.read(name).splitlines()]

    def assert_true_paths(self, samples, ends=("root",), arch=None, least=100):
        hot = spinning(samples)
        self.assertGreater(len(hot), least)
        self.assertEqual({path_of(sample)[0] for sample in hot}, {"leaf", "after_call"})
        for sample in hot:
            self.assertTrue(is_true_path(path_of(sample)), symbols(sample))
            self.assertIn(sample["end"], ends, symbols(sample))
            self.assertEqual(sample["arch"], arch or self.arch)

    def assert_perf_agrees(self):
        """perf has the same number of frames, and the same names for the workload's."""
        def outline(names):
            return [name if name in workload.CALLERS else None for name in names]
        ours = self.samples()
        # Given arm64's registers, perf adds a leaf's link register with its signature still on.
        text = re.sub(r"(?m)^\t *[0-9a-f]{13,14} \[unknown\] *\n", "", self.read("perf-script"))
        theirs = workload.perf_stacks(text)
        self.assertEqual(len(theirs), len(ours))
        for sample, stack in zip(ours, theirs):
            if sample["end"] in ("root", "chain-end"):  # others may still hold their dump
                self.assertEqual(outline(stack), outline(symbols(sample)), stack)


class Guest(Booted):
    """What every port must do."""

    @in_guest("unspool selftest")
    def test_selftest(self):
        self.assertIn(self.arch, self.read("stdout"))

    def assert_whole_family(self):
        samples = self.samples()
        self.assert_true_paths(samples)
        self.assertLessEqual({"first", "second", "plain"}, {sample["comm"] for sample in samples})
        self.assertTrue(any("hold_secret" in path_of(sample) for sample in samples))
        self.assert_perf_agrees()

    @records("-e cpu-clock plain family 100")
    def test_children_threads_and_exec(self):
        self.assert_whole_family()

    @records("-e cpu-clock:u plain deep 200 200")
    def test_deep_recursion(self):
        self.assert_true_paths(self.samples())
        self.assertEqual({path_of(s).count("recurse") for s in spinning(self.samples())}, {200})
        self.assert_perf_agrees()

    @records("-e cpu-clock:u -g with-fp spin 200")
    def test_frame_pointers_keep_the_leafs_caller(self):
        self.assert_true_paths(self.samples(), ends=("root", "chain-end"))
        self.assertFalse(any("user_regs" in sample for sample in self.samples()))
        self.assert_perf_agrees()

    @records("-e cpu-clock:u plain clock 100")
    def test_vdso(self):
        inside = [s for s in self.samples() if s["frames"] and s["frames"][0]["dso"] == "[vdso]"]
        self.assertGreater(len(inside), 10)
        for sample in inside:
            self.assertTrue(is_true_path(path_of(sample)), symbols(sample))

    @records("-e cpu-clock:u --user-regs --intr-regs plain spin 150")
    def test_registers(self):
        self.assert_true_paths(self.samples())
        for sample in spinning(self.samples()):
            for kind in ("user_regs", "intr_regs"):
                self.assertEqual(sample[kind]["values"][self.pc], sample["frames"][0]["ip"])
        self.assert_perf_agrees()

    @records("-e cpu-clock:u plain spin 150")
    def test_the_host_reads_the_same(self):
        lines = subprocess.run([UNSPOOL, "export", "--format", "jsonl", "--regs", "-o", "-",
                                "--buildid-dir", self.out / "home/.debug"], cwd=self.dir,
                               check=True, capture_output=True).stdout
        self.assert_true_paths(self.samples())
        self.assertEqual(lines.decode(), self.read("samples"))

    def assert_brief_processes_count(self):
        """Each has 10 ms of work, in a period of 100 ms."""
        brief = [sample for sample in self.samples() if sample["comm"] == "plain"]
        self.assertGreaterEqual(len(brief), 2)
        self.assertTrue([sample for sample in brief if not sample["frames"]])

    @records(f"-e cpu-clock -F 10 {BRIEF}")
    def test_processes_shorter_than_a_period(self):
        self.assert_brief_processes_count()

    @in_guest(f"""
        plain spin 100000 &
        sleep 0.1
        unspool record -e cpu-clock -a -- sh -c 'sleep 0.6; kill '$!'; sleep 0.2'
        {READ}""")
    def test_whole_machine(self):
        samples = self.samples()
        self.assert_true_paths(samples)
        idle = [sample for sample in samples if sample["pid"] == 0]
        self.assertEqual({sample["end"] for sample in idle}, {"kernel-thread"})
        self.assertTrue(any("do_idle" in symbols(sample) for sample in idle))
        self.assertIn("do_idle", self.read("perf-script"))
        self.assert_perf_agrees()


class Arm64(Guest, unittest.TestCase):
    port, arch, pc = guest.ARM64, "aarch64", "pc"
    cpu = "max,pauth-impdef=on,sme=off"  # with SVE, whose extra register cpu-clock refuses

    @classmethod
    def fill(cls, image):
        super().fill(image)
        image.add_workload("signed", "-mbranch-protection=standard", *workload.FRAME_POINTERS)
        image.add_workload("thumb", "-mthumb", triplet="arm-linux-gnueabihf")

    @records("plain family 100")
    def test_default_options(self):
        self.assertEqual({sample["event"] for sample in self.samples()}, {"cycles"})
        self.assert_whole_family()

    @records("-e cpu-clock:u thumb threads 100")
    def test_thumb_task(self):
        self.assert_true_paths(self.samples(), arch="arm")
        self.assert_perf_agrees()

    @records("-e cpu-clock:u thumb clock 100")
    def test_vdso_of_a_32_bit_task(self):
        inside = [s for s in self.samples() if s["frames"] and s["frames"][0]["dso"] == "[vdso]"]
        self.assertGreater(len(inside), 10)
        self.assertEqual({sample["arch"] for sample in inside}, {"arm"})
        self.assertGreater(sum(is_true_path(path_of(s)) for s in inside), 0.9 * len(inside))

    @in_guest(f"grep -q paca /proc/cpuinfo; unspool record -e cpu-clock:u signed spin 150 {READ}")
    def test_pointer_authentication(self):
        self.assert_true_paths(self.samples())
        self.assert_perf_agrees()

    @records("-e cpu-clock:u -g signed spin 150")
    def test_pointer_authentication_with_frame_pointers(self):
        self.assert_true_paths(self.samples(), ends=("root", "chain-end"))
        self.assert_perf_agrees()

    # From here on nothing depends on the architecture, but all needs a machine of our own.

    @records(f"-e cycles -c 100000000 {BRIEF}")
    def test_cycles_of_processes_shorter_than_a_period(self):
        """qemu counts a cycle each nanosecond."""
        self.assert_brief_processes_count()

    @records("-e cycles:u,r11:u,instructions:u plain spin 150")
    def test_hardware_events(self):
        for event in ("cycles:u", "r11:u", "instructions:u"):
            self.assert_true_paths([s for s in self.samples() if s["event"] == event], least=50)

    @in_guest(f"""
        plain spin 100000 &
        sleep 0.1
        unspool record -e cpu-clock:u -C 0 --duration 0.5 sleep 100000
        kill $!
        {READ}""")
    def test_chosen_cpu(self):
        self.assert_true_paths(self.samples())

    @in_guest(f"""
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        mkdir /sys/fs/cgroup/box
        plain spin 100000 &
        outside=$!
        with-fp spin 100000 &
        echo $! >/sys/fs/cgroup/box/cgroup.procs
        sleep 0.1
        unspool record -e cpu-clock:u -G box --duration 0.6
        kill $! $outside
        {READ}""")
    def test_cgroup(self):
        self.assert_true_paths(self.samples())
        self.assertEqual({sample["comm"] for sample in self.samples()}, {"with-fp"})

    @in_guest("""
        unspool record -e 'syscalls:sys_e*_clock_nanosleep' -e cpu-clock:u plain naps 20
        unspool export -q --format jsonl -o samples
        fields='-F comm,time,event,ip,sym,dso'
        perf script >decoded
        perf script $fields >perf-script
        unspool export -q --format perf -o copy
        perf script $fields -i copy >perf-script-of-copy""")
    def test_tracepoints(self):
        for event in ("syscalls:sys_enter_clock_nanosleep", "syscalls:sys_exit_clock_nanosleep"):
            paths = [path_of(sample) for sample in self.samples() if sample["event"] == event]
            self.assertEqual(paths, 10 * [["nap", "short_naps", "main"]]
                             + [["nap", "long_nap", "main"]])
        self.assertEqual(len(re.findall("which_clock: 0x0+,", self.read("decoded"))), 11)
        self.assertEqual(self.read("perf-script-of-copy"), self.read("perf-script"))

    @in_guest("""
        unspool record -e cpu-clock:u -a --off-cpu plain naps 100
        unspool export -q --format jsonl --event offcpu-time -o samples""")
    def test_blocked_time_of_the_whole_machine(self):
        # A wait lasts until the thread has the CPU, which the recorder may hold for 30 ms.
        for name, count, length, slack in (("short_naps", 10, 10e6, 2e6),
                                           ("long_nap", 1, 200e6, 40e6)):
            waits = sorted(s["period"] for s in self.samples() if name in path_of(s))
            self.assertEqual(len(waits), count)
            self.assertGreater(waits[0], 0.99 * length)
            self.assertLess(waits[count // 2], length + slack)
        self.assertNotIn("kernel-thread", {sample["end"] for sample in self.samples()})

    @in_guest("""
        chmod 777 .
        as_user() { su user -c "ulimit -l 64; HOME=$PWD unspool $1"; }
        echo 3 >/proc/sys/kernel/perf_event_paranoid
        as_user 'record true' 2>at-3 || true
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        as_user 'record -a true' 2>all-at-2 || true
        as_user 'record -p 1' 2>foreign || true
        as_user 'record -m 64M true' 2>locked || true
        as_user 'record --off-cpu true' 2>off-cpu || true
        cp /bin/plain /bin/setuid
        chmod 4755 /bin/setuid
        as_user 'record setuid naps 800' 2>setuid
        as_user 'record plain deep 150 200'
        as_user 'export --format jsonl -o samples'""")
    def test_ordinary_user(self):
        self.assertIn("is 3, which keeps sampling for root; run `sudo sysctl "
                      "kernel.perf_event_paranoid=2`", self.read("at-3"))
        self.assertIn("kernel.perf_event_paranoid=0", self.read("all-at-2"))
        self.assertIn("belongs to another user", self.read("foreign"))
        self.assertIn("kernel.perf_event_paranoid=1", self.read("off-cpu"))
        self.assertIn("stopped sampling setuid", self.read("setuid"))
        self.assertIn("ulimit -l", self.read("locked"))
        self.assert_true_paths(self.samples())

    @in_guest("""
        cd /proc/sys/kernel
        before=$(cat perf_event_max_sample_rate)
        echo 25 >perf_cpu_time_max_percent
        echo 1000 >perf_event_max_sample_rate
        unspool record -e cpu-clock:u -g -o /dev/null -F 5000 true
        unspool record -e cpu-clock:u -g -o /dev/null -c 200000 with-fp spin 100
        echo $before >perf_event_max_sample_rate
        echo 0 >perf_cpu_time_max_percent""")
    def test_the_kernels_limit_on_the_rate(self):
        self.assertIn("at 1000 Hz, the most that", self.read("stderr"))
        self.assertRegex(self.read("stderr"), r"throttled sampling \d+ times")

    @in_guest(f"""
        mkdir /tmp/box
        unspool record -e cpu-clock:u -- unshare -m sh -c \\
            'mount -t tmpfs none /tmp/box; cp /bin/signed /tmp/box/app; /tmp/box/app spin 150'
        test ! -e /tmp/box/app
        {READ}""")
    def test_binary_in_another_mount_namespace(self):
        self.assert_true_paths(self.samples())
        self.assert_perf_agrees()

    @in_guest("""
        mkdir /tmp/small
        mount -t tmpfs -o size=1m none /tmp/small
        unspool record -e cpu-clock:u -o /tmp/small/data plain deep 100000 200 2>message || true
        unspool info --json -i /tmp/small/data >info
        unspool export --format jsonl -i /tmp/small/data -o samples""")
    def test_full_disk(self):
        self.assertIn("No space left on device", self.read("message"))
        self.assertEqual(json.loads(self.read("info"))["arch"], "aarch64")
        self.assert_true_paths(self.samples())


class Ppc64el(Guest, unittest.TestCase):
    port, arch, pc = guest.PPC64EL, "ppc64le", "nip"
    cpu = "power9"  # has extended registers, which cpu-clock refuses

    # The emulated PMU counts, but gives no samples while tasks report their counts, as under
    # `perf record -s` too.
    @in_guest("unspool record plain spin 50\nunspool info --json >info")
    def test_the_default_event_is_the_hardware_one(self):
        self.assertEqual([event["name"] for event in json.loads(self.read("info"))["events"]],
                         ["cycles"])
