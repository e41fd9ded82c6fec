"""`unspool record` on this machine's kernel. Only processes that a test starts are sampled."""
import itertools
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from record import waiting, workload
from record.workload import is_true_path, path_of, spinning
from support.program import ROOT, SANITIZE, UNSPOOL, ProgramTest, symbols

NOBODY = 65534
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
USER_CLOCK = ("-e", "cpu-clock:u")


class RecordTest(ProgramTest):
    @classmethod
    def setUpClass(cls):
        folder = Path(tempfile.mkdtemp(prefix="unspool-test-"))
        cls.addClassCleanup(shutil.rmtree, folder)
        cls.plain = workload.build(folder / "plain")
        cls.with_fp = workload.build(folder / "with-fp", *workload.FRAME_POINTERS)
        cls.refusals = {}

    def need_sampling(self, event="cpu-clock:u"):
        """Only the kernel's own refusals skip a test; any other failure shows in it."""
        if event not in self.refusals:
            message = self.unspool("record", "-N", "-g", "-e", event, "-o", "/dev/null", "true",
                                   status=None).stderr.decode()
            refused = any(word in message for word in ("paranoid", "seccomp", "no perf_event_open"))
            self.refusals[event] = refused and message.strip()
        if self.refusals[event]:
            self.unavailable(self.refusals[event])

    def record(self, *arguments, **options):
        self.need_sampling()
        return self.unspool("record", *arguments, **options).stderr.decode()

    def start(self, *arguments, **options):
        process = subprocess.Popen([str(a) for a in arguments], cwd=self.dir, **options,
                                   env={"PATH": os.environ["PATH"], "HOME": str(self.dir)})
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def start_threads(self):
        """A running workload with two busy threads."""
        process = self.start(self.plain, "threads", 60000, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    def await_condition(self, holds):
        deadline = time.monotonic() + 60
        while not holds():
            self.assertLess(time.monotonic(), deadline, "it did not come to pass")
            time.sleep(0.02)

    def await_size(self, size):
        self.await_condition(lambda: (self.dir / "perf.data").exists() and self.size() >= size)

    def size(self, name="perf.data"):
        return (self.dir / name).stat().st_size

    def info(self, *arguments):
        return json.loads(self.text("info", "--json", *arguments))

    def assert_true_paths(self, samples, ends=("root",), least=20):
        hot = spinning(samples)
        self.assertGreater(len(hot), least)
        for sample in hot:
            self.assertTrue(is_true_path(path_of(sample)), symbols(sample))
            self.assertIn(sample["end"], ends, symbols(sample))


class Stacks(RecordTest):
    def test_deep_recursion_is_whole_by_default(self):
        summary = self.record(self.plain, "deep", 200, 200)
        samples = self.samples()
        self.assert_true_paths(samples)
        self.assertEqual({path_of(sample).count("recurse") for sample in spinning(samples)}, {200})
        self.assertIn(f"wrote perf.data: {len(samples)} samples", summary)
        self.assertIn("% of stacks whole", summary)
        self.assertIn("next: unspool flame\n", summary)

    def test_children_threads_and_exec(self):
        self.record(*USER_CLOCK, self.plain, "family", 60)
        samples = self.samples()
        self.assert_true_paths(samples)
        self.assertEqual({(sample["comm"], path_of(sample)[path_of(sample).index("outer") + 1])
                          for sample in spinning(samples)},
                         {("first", "thread_main"), ("second", "thread_main"), ("plain", "forked"),
                          ("plain", "hold_secret")})

    def test_a_stack_deeper_than_any_dump(self):
        self.record(*USER_CLOCK, self.with_fp, "huge", 60)
        self.assert_true_paths(self.samples(), ends=("root", "stack-truncated"))
        if os.uname().machine == "x86_64":  # elsewhere frame pointers are the rule
            self.record(*USER_CLOCK, "--no-bpf", self.plain, "huge", 60)
            self.assertEqual({(path_of(s)[-1], s["end"]) for s in spinning(self.samples())},
                             {("huge_frame", "stack-truncated")})

    def test_frame_pointer_mode_keeps_the_leafs_caller(self):
        self.record(*USER_CLOCK, "-g", self.with_fp, "spin", 100)
        self.assert_true_paths(self.samples(), ends=("root", "chain-end"))

    def test_a_small_dump_is_said_to_be_truncated(self):
        self.record(*USER_CLOCK, "--call-graph", "dwarf,4096", "--no-unwind", self.plain, "deep",
                    50, 200)
        self.assertEqual({s["end"] for s in spinning(self.samples())}, {"stack-truncated"})

    def test_stack_memory_stays_out_of_the_file_unless_asked_for(self):
        for flags, leaks in (((), False), (("--no-unwind",), True)):
            self.record(*USER_CLOCK, *flags, self.plain, "secret", 60)
            self.assert_true_paths(self.samples())
            self.assertEqual(workload.SECRET in (self.dir / "perf.data").read_bytes(), leaks)
            self.assertEqual(self.info()["dumps"] > 0, leaks)
            self.assertRegex(self.text("info"), r"Dumps +\d+ samples" if leaks else "Dumps +none")

    def test_words_that_pass_for_return_addresses_stay_out_of_the_file(self):
        program = self.dir / "false-chain"
        self.command("cc", "-O1", *workload.FRAME_POINTERS, "-o", program,
                     workload.SOURCE.with_name("false_chain.c"))
        for flags in ((), ("-g",)):
            self.record(*USER_CLOCK, *flags, program)
            self.assertIn("spin", [symbols(sample)[0] for sample in self.samples()
                                   if sample["frames"]])
            self.assertNotIn(b"SECRET", (self.dir / "perf.data").read_bytes())

    def test_a_binary_that_is_deleted_or_rebuilt_keeps_its_names(self):
        shutil.copy(self.plain, self.dir / "app")
        self.record(*USER_CLOCK, "sh", "-c", f"./app spin 100; rm app; cp {self.with_fp} app; "
                    "./app secret 100; rm app")
        samples = self.samples()
        for wanted in (False, True):
            self.assert_true_paths([s for s in samples if ("hold_secret" in path_of(s)) == wanted])
        copies = self.dir.glob(".debug/**/app/*/elf")  # the system's libraries may be links
        self.assertEqual({path.stat().st_nlink for path in copies}, {1})

    def test_dumps_of_a_missed_binary_are_kept_only_on_request(self):
        script = "kill -STOP $PPID; ./app secret 50; mv app away; kill -CONT $PPID"
        for flags, ends in (((), {"no-binary"}), (("--keep-dumps",), {"root"})):
            shutil.copy(self.plain, self.dir / "app")
            summary = self.record(*USER_CLOCK, *flags, "sh", "-c", script)
            self.assertEqual("hold raw stack memory" in summary, bool(flags))
            self.assertEqual(workload.SECRET in (self.dir / "perf.data").read_bytes(), bool(flags))
            (self.dir / "away").rename(self.dir / "app")
            self.assertEqual({sample["end"] for sample in spinning(self.samples())}, ends)
        self.assert_true_paths(self.samples())

    def test_registers(self):
        self.record(*USER_CLOCK, "--user-regs", "--intr-regs", self.plain, "spin", 50)
        samples = self.samples("--regs")
        self.assert_true_paths(samples)
        for sample in spinning(samples):
            self.assertIn(sample["frames"][0]["ip"], sample["user_regs"]["values"].values())
            self.assertIn(sample["frames"][0]["ip"], sample["intr_regs"]["values"].values())


class Events(RecordTest):
    def test_several_events_with_a_fixed_period(self):
        self.record(*USER_CLOCK, "-e", "page-faults:u", "-c", 500000, self.plain, "spin", 20)
        self.assertEqual([event["name"] for event in self.info()["events"]],
                         ["cpu-clock:u", "page-faults:u"])
        self.assertEqual({(s["event"], s["period"]) for s in self.samples()},
                         {("cpu-clock:u", 500000)})

    def test_a_period_counts_events(self):
        self.record("-e", "page-faults:u", "-c", 10, "-g", self.with_fp, "faults", 1000)
        touching = [s for s in self.samples() if path_of(s)[:1] == ["touch_pages"]]
        self.assertAlmostEqual(len(touching), 100, delta=os.cpu_count())

    def test_blocked_time(self):
        self.need_sampling("context-switches:k")
        self.record(*USER_CLOCK, "--off-cpu", self.plain, "naps", 100)
        self.assert_true_paths(self.samples("--event", "cpu-clock:u"))
        waits = self.samples("--event", "offcpu-time")
        for name, count, length in (("short_naps", 10, 10e6), ("long_nap", 1, 200e6)):
            periods = [s["period"] for s in waits if path_of(s) == ["nap", name, "main"]]
            self.assertEqual(len(periods), count)
            self.assertGreater(sum(periods), 0.8 * count * length)
        self.assertFalse(spinning(waits), "a preempted thread is not blocked")

    def test_a_wait_that_outlasts_the_recording(self):
        self.need_sampling("context-switches:k")
        self.record(*USER_CLOCK, "--off-cpu", "--duration", 1, "sleep", 60)
        longest = max(sample["period"] for sample in self.samples("--event", "offcpu-time"))
        self.assertGreater(longest, 0.3e9)

    def test_lost_samples_are_counted(self):
        summary = self.record(*USER_CLOCK, "-m", "64K", "sh", "-c",
                              f"kill -STOP $PPID; {self.plain} spin 100; kill -CONT $PPID; "
                              f"{self.plain} spin 20")
        self.assertGreater(self.info()["lost"], 50)
        self.assertIn(f"{self.info()['lost']} lost", summary)
        self.assertIn("stack dumps of only 16384 bytes", summary)

    def record_overloaded(self, program, *flags):
        """Nobody reads the pipe until some 170 MB of dumps have piled up behind it."""
        self.need_sampling()
        recorder = self.start(UNSPOOL, "record", *USER_CLOCK, *flags, "-F", 5000, "-o", "-", "sh",
                              "-c", f"{program} deep 800 200; echo done", stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE)
        early = b"".join(itertools.takewhile(b"done\n".__ne__, recorder.stderr))
        if b"perf_event_max_sample_rate" in early:
            self.skipTest("this kernel does not sample at 5 kHz")
        with open(self.dir / "perf.data", "wb") as copy:
            shutil.copyfileobj(recorder.stdout, copy)
        return recorder.stderr.read().decode(), json.loads(self.text("check", "--json"))["ends"]

    def test_under_overload_stacks_are_cut_and_no_memory_is_written(self):
        summary, ends = self.record_overloaded(self.plain, "--no-bpf")
        self.assertIn("came too fast to unwind", summary)
        self.assertGreater(ends["overload"], 100)
        self.assertGreater(ends["root"] + ends["overload"], 0.99 * sum(ends.values()))
        self.assertNotIn(b"HOME=", (self.dir / "perf.data").read_bytes())
        samples = self.samples()
        self.assertEqual({tuple(path_of(s)[:4]) for s in spinning(samples)
                          if s["end"] == "overload" and "middle" in path_of(s)},
                         {("leaf", "middle", "outer", "recurse")})

    def test_under_overload_dumps_are_kept_on_request(self):
        summary, ends = self.record_overloaded(self.plain, "--keep-dumps")
        self.assertIn("hold raw stack memory", summary)
        self.assertGreater(ends["root"], 0.99 * sum(ends.values()))


class Targets(RecordTest):
    def test_a_running_process(self):
        process = self.start_threads()
        self.record(*USER_CLOCK, "-p", process.pid, "--duration", 0.5)
        self.assertIsNone(process.poll())
        self.assert_true_paths(self.samples())
        self.assertEqual({s["comm"] for s in spinning(self.samples())}, {"first", "second"})

    def test_the_running_descendants_of_a_process(self):
        parent = self.start("sh", "-c", f"sh -c '{self.plain} threads 60000; :' & wait",
                            stdout=subprocess.PIPE, start_new_session=True)
        self.addCleanup(os.killpg, parent.pid, signal.SIGKILL)
        parent.stdout.readline()
        self.record(*USER_CLOCK, "-p", parent.pid, "--duration", 0.4)
        self.assert_true_paths(self.samples(), least=5)
        self.assertEqual({s["comm"] for s in spinning(self.samples())}, {"first", "second"})
        self.record(*USER_CLOCK, "-p", parent.pid, "--duration", 0.1, "--no-inherit")
        self.assertEqual(self.info()["samples"], 0)

    def test_processes_shorter_than_a_period_are_in_the_totals(self):
        # Each has 2 ms of work, in a period of 20 ms. `times` gives the CPU time of all of them.
        shutil.copy(self.plain, self.dir / "brief")
        for event in ("cpu-clock", "cpu-clock:u"):
            self.need_sampling(event)
            times = self.text("record", "-e", event, "-F", 50, "bash", "-c",
                              "for i in {1..200}; do ./brief spin 2; done; times").split()
            spent = sum(float(word[2:-1]) for word in times[2:]) * 1e9
            sampled = sum(s["period"] for s in self.samples() if s["comm"] == "brief")
            self.assertGreater(sampled, 0.7 * spent)
            self.assertLess(sampled, 1.5 * spent)
            self.assertRegex(self.text("report"), r"\[no frames\] +brief\n")

    def test_short_processes_count_again_after_a_flood_of_switches(self):
        self.command("gcc", "-O2", "-D_GNU_SOURCE", ROOT / "bench/workloads/exchange.c",
                     "-o", "busy")
        shutil.copy(self.plain, self.dir / "brief")
        for options in ((), ("--off-cpu",)):
            self.record(*USER_CLOCK, *options, "-F", 50, "bash", "-c",
                        "./busy 30000; sleep 0.4; for i in {1..200}; do ./brief spin 2; done")
            self.assertEqual(self.info()["lost"], 0)
            self.assertGreater(sum(s["period"] for s in self.samples()
                                   if s["comm"] == "brief" and not s["frames"]), 200e6)

    def test_a_busy_thread_among_brief_ones_on_its_cpu(self):
        self.need_sampling("cpu-clock")
        self.record("-e", "cpu-clock", waiting.build(self.dir / "waiting"), "brief", 3000)
        waiting.assert_not_starved(self, self.samples(), 3000)

    def test_short_processes_do_not_count_during_a_pause(self):
        self.record(*USER_CLOCK, "--delay", -1, "--control", "fd:0", "-F", 200, "bash", "-c",
                    f"for i in {{1..30}}; do {self.plain} spin 2; done", stdin=subprocess.DEVNULL)
        self.assertEqual(self.info()["samples"], 0)

    def test_tasks_that_share_a_cpu_are_not_counted_twice(self):
        # The kernel trades their periods as it switches between them. Each run has 240 ms of work.
        cpu = min(os.sched_getaffinity(0))
        for events in (USER_CLOCK, ("-e", "cpu-clock"), ("-e", "cpu-clock,page-faults")) * 2:
            self.need_sampling(events[1])
            self.record(*events, self.plain, "family", 60,
                        preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
            self.assertLess(sum(sample["period"] for sample in self.samples()
                                if not sample["frames"] and sample["comm"] == "plain"), 30e6)

    def test_one_thread_for_as_long_as_a_command_runs(self):
        process = self.start_threads()
        tid = max(int(name) for name in os.listdir(f"/proc/{process.pid}/task")
                  if int(name) != process.pid)
        self.record(*USER_CLOCK, "-t", tid, "sleep", 0.5)
        self.assert_true_paths(self.samples(), least=5)
        self.assertEqual({sample["tid"] for sample in self.samples()}, {tid})

    def test_the_recording_ends_with_the_process(self):
        self.need_sampling()
        process = self.start_threads()
        recorder = self.start(UNSPOOL, "record", "-q", *USER_CLOCK, "-p", process.pid)
        self.await_size(20000)
        process.kill()
        self.assertEqual(recorder.wait(60), 0)
        self.assertTrue(self.info()["complete"])

    def test_the_commands_status_is_passed_on(self):
        self.record(*USER_CLOCK, "sh", "-c", "exit 7", status=7)
        self.record(*USER_CLOCK, "sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1)

    def test_the_command_inherits_nothing_of_ours(self):
        self.need_sampling()
        for command in (["ls", "/proc/self/fd"], ["cat", "/proc/self/limits"], ["nice"],
                        ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]):
            if not (SANITIZE and command[0] == "cat"):  # the sanitizers change limits themselves
                self.assertEqual(self.text("record", *USER_CLOCK, *command),
                                 self.command(*command).stdout.decode())

    def test_every_thread_of_the_recorder_takes_the_priority_that_it_may(self):
        self.need_sampling()
        niceness = self.text("record", *USER_CLOCK, "sh", "-c",
                             "cut -d ' ' -f 19 /proc/$PPID/task/*/stat").split()
        allowed = self.command("nice", "-n", -10, "nice").stdout.decode().strip()
        self.assertGreater(len(niceness), 1)
        self.assertEqual(set(niceness), {allowed})

    def test_an_ordinary_user(self):
        def lose_privileges():
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))
            if os.getuid() == 0:
                os.setgroups([])
                os.setgid(NOBODY)
                os.setuid(NOBODY)
        self.need_sampling()
        self.dir.chmod(0o777)
        for program in (UNSPOOL, self.plain):
            shutil.copy(program, self.dir)
        result = self.command("./unspool", "record", "./plain", "deep", 200, 200, status=None,
                              preexec_fn=lose_privileges)
        if int(PARANOID.read_text()) > 2 and result.returncode:
            self.assertIn(b"sudo sysctl kernel.perf_event_paranoid=2", result.stderr)
        else:
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assert_true_paths(self.samples())


class Endings(RecordTest):
    def test_signals_finish_the_file(self):
        self.need_sampling()
        for number in (signal.SIGINT, signal.SIGTERM):
            recorder = self.start(UNSPOOL, "record", "-q", *USER_CLOCK, self.plain, "spin", 60000)
            self.await_size(15000)
            recorder.send_signal(number)
            self.assertEqual(recorder.wait(60), 0)
            self.assertTrue(self.info()["complete"])
            samples = self.samples()
            self.assert_true_paths(samples)
            self.assertFalse(Path(f"/proc/{samples[-1]['pid']}").exists())
            (self.dir / "perf.data").unlink()

    def test_a_stalled_pipe_does_not_outlast_a_signal_or_the_duration(self):
        self.need_sampling()
        os.mkfifo(self.dir / "fifo")
        command = ("sh", "-c", f"{self.plain} deep 200 200; echo done >&2; exec sleep 100")
        recorders = [self.start(UNSPOOL, "record", *USER_CLOCK, *flags, *command,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)
                     for flags in (("-o", "-"), ("-o", "-", "--duration", 3), ("-o", "fifo"))]
        self.assertEqual(recorders[0].stderr.readline(), b"done\n")
        for recorder in recorders[0], recorders[2]:
            recorder.send_signal(signal.SIGINT)
        self.assertEqual([recorder.wait(50) for recorder in recorders], [1, 1, 1])
        for recorder in recorders[:2]:
            self.assertIn(b"nothing is reading standard output", recorder.stderr.read())

    def test_a_killed_recorder_leaves_a_readable_file(self):
        self.need_sampling()
        process = self.start_threads()
        recorder = self.start(UNSPOOL, "record", "-q", *USER_CLOCK, "-p", process.pid)
        self.await_size(30000)
        recorder.kill()
        recorder.wait()
        process.kill()
        self.assertEqual(self.info()["arch"], os.uname().machine)
        self.assertFalse(self.info()["complete"])
        build_id = self.command("readelf", "-n", self.plain).stdout.split(b"Build ID: ")[1][:40]
        self.assertIn(bytes.fromhex(build_id.decode()), (self.dir / "perf.data").read_bytes())
        self.assert_true_paths(self.samples())

    def test_a_file_that_cannot_grow(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (300000, 300000))
        message = self.record(*USER_CLOCK, "-N", "sh", "-c",
                              f"{self.plain} deep 600 200; touch finished", status=1,
                              preexec_fn=limit_files)
        self.assertTrue((self.dir / "finished").exists())
        self.assertIn("perf.data: File too large", message)
        self.assert_true_paths(self.samples())


class Files(RecordTest):
    def test_the_old_file_is_kept_and_the_new_one_is_private(self):
        (self.dir / "my data").write_text("earlier")
        self.assertIn("flame -i 'my data'", self.record("-o", "my data", self.plain, "spin", 20))
        self.assertEqual((self.dir / "my data.old").read_text(), "earlier")
        self.assertEqual((self.dir / "my data").stat().st_mode & 0o777, 0o600)

    def test_a_failure_to_start_changes_no_file(self):
        (self.dir / "perf.data").write_text("earlier")
        (self.dir / "perf.data.old").write_text("earliest")
        self.assertIn("cannot run ./missing: No such file", self.record("./missing", status=1))
        self.assertIn("cannot write no/folder",
                      self.record("-o", "no/folder", "touch", "ran", status=1))
        self.assertEqual({path.name: path.read_text() for path in self.dir.iterdir()},
                         {"perf.data": "earlier", "perf.data.old": "earliest"})

    def test_commands_that_fail_at_once_do_not_push_out_a_good_recording(self):
        self.record(*USER_CLOCK, self.plain, "spin", 30)
        good = (self.dir / "perf.data").read_bytes()
        for command in ("env ./missing", "env ./missing", "false"):
            self.record(*USER_CLOCK, *command.split(), status=None)
            self.assertEqual((self.dir / "perf.data.old").read_bytes(), good)
            self.assertIn(f"{command} # failed at once", self.text("info"))
        self.assertEqual(len(list(self.dir.glob("perf.data*"))), 2)

    def test_a_second_recorder_leaves_the_file_of_the_first_alone(self):
        self.need_sampling()
        first = self.start(UNSPOOL, "record", "-q", *USER_CLOCK, "sh", "-c",
                           f"{self.plain} spin 50; echo; read line", stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE)
        first.stdout.readline()
        self.assertIn("another recording is being written to perf.data",
                      self.record("touch", "ran", status=1))
        self.assertFalse((self.dir / "ran").exists())
        first.stdin.write(b"\n")
        first.stdin.flush()
        self.assertEqual(first.wait(60), 0)
        self.assert_true_paths(self.samples())

    def test_a_file_that_is_deleted_meanwhile_is_saved(self):
        message = self.record(*USER_CLOCK, "sh", "-c", f"rm perf.data; {self.plain} spin 50",
                              status=1)
        [saved] = self.dir.glob("perf.data*")
        self.assertIn(f"the recording is in {saved.name}", message)
        self.assert_true_paths(self.samples("-i", saved))

    def test_a_closed_pipe_is_a_failure_that_spares_the_command(self):
        self.need_sampling()
        recorder = self.start(UNSPOOL, "record", *USER_CLOCK, "-o", "-", "sh", "-c",
                              f"echo; read line; {self.plain} spin 30; sleep 1; touch finished",
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        recorder.stderr.readline()
        recorder.stdout.close()
        recorder.stdout = None
        recorder.stdin.write(b"\n")
        recorder.stdin.flush()
        self.assertEqual(recorder.wait(60), 1)
        self.assertIn(b"standard output: Broken pipe", recorder.stderr.read())
        self.assertTrue((self.dir / "finished").exists())

    def test_compression(self):
        self.record(*USER_CLOCK, "-z", self.plain, "deep", 100, 200)
        self.assert_true_paths(self.samples())
        self.assertLess(self.size(), 200 * len(self.samples()) + 20000)

    def test_a_pipe_is_kept_clear_of_the_commands_output(self):
        self.need_sampling()
        result = self.unspool("record", *USER_CLOCK, "-o", "-", self.plain, "threads", 40)
        self.assertIn(b"ready", result.stderr)
        self.assert_true_paths(self.samples("-i", "-", input=result.stdout))

    def test_perf_shows_the_same_stacks(self):
        self.need("perf")
        for flags in ((), ("-g",), ("-z",), ("-e", "task-clock:u")):
            self.record(*USER_CLOCK, *flags, self.with_fp, "deep", 60, 20)
            text = self.command("perf", "script", "-F", "tid,ip,sym", "--no-inline").stdout.decode()
            theirs = workload.perf_stacks(text)
            self.assertEqual([(len(s), [n for n in s if n in workload.CALLERS]) for s in theirs],
                             [(len(s["frames"]), path_of(s)) for s in self.samples()])
        report = self.command("perf", "report", "--stdio", "--no-inline", "-g", "none").stdout
        self.assertRegex(report.decode(), r"(100|[89]\d)\.\d\d% +0\.00% .* recurse")

    def test_a_terminal_gets_a_status_line(self):
        self.need_sampling()
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, terminal)
        self.start(UNSPOOL, "record", *USER_CLOCK, "sleep", 1.5, stderr=terminal,
                   start_new_session=True,
                   preexec_fn=lambda: os.close(os.open(os.ttyname(2), os.O_RDWR))).wait(60)
        self.assertRegex(os.read(master, 4096).decode(),
                         r"(?s)\[\d+ samples?, .*kB\].*wrote perf.data")


class Usage(ProgramTest):
    def test_mistakes_are_named_and_run_nothing(self):
        for arguments, message in (
                (["-e", "cylces"], "unknown event 'cylces'"),
                (["-e", "cycles:x"], "the modifiers are"),
                (["-F", "99", "-c", "5"], "not both"),
                (["-F", "0"], "--freq takes"),
                (["--call-graph", "dwarf,70000"], "up to 65528"),
                (["--call-graph", "lbr"], "takes fp, dwarf"),
                (["--user-regs=nothing"], "no register 'nothing'"),
                (["-m", "3T"], "-m takes"),
                (["--duration", "soon"], "--duration takes"),
                (["-p", "me"], "'me' is not a process id")):
            with self.subTest(arguments):
                result = self.unspool("record", *arguments, "touch", "ran", status=2)
                self.assertIn(message, result.stderr.decode())
        self.assertIn(b"nothing to record", self.unspool("record", status=2).stderr)
        self.assertIn(b"no process", self.unspool("record", "-p", 2**31 - 1, status=1).stderr)
        self.assertEqual(list(self.dir.iterdir()), [])
