"""A recorder that is left running: rotated files, and the flight recorder."""
import os
import re
import shutil
import signal
import subprocess

from e2e import test_record
from e2e.test_record import USER_CLOCK
from record import workload
from record.workload import path_of, spinning
from support.program import BUILD, ROOT, UNSPOOL


def written(summary):
    return int(re.search(r"([\d,]+) samples in", summary)[1].replace(",", ""))


class RotationTest(test_record.RecordTest):
    def files(self):
        return sorted(path for path in self.dir.iterdir()
                      if re.fullmatch(r"perf\.data\.\d{16}", path.name))

    def start_shell(self, *flags):
        """A recorder of a shell, which run() gives its commands."""
        self.need_sampling()
        self.recorder = self.start(UNSPOOL, "record", *USER_CLOCK, *flags, "sh",
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.PIPE)

    def run_in_shell(self, command):
        self.recorder.stdin.write(f"{command}; echo\n".encode())
        self.recorder.stdin.flush()
        self.recorder.stdout.readline()

    def ask_for_file(self):
        count = len(self.files())
        self.recorder.send_signal(signal.SIGUSR2)
        self.await_condition(lambda: len(self.files()) > count)
        return self.samples("-i", self.files()[-1])

    def end_shell(self):
        self.recorder.stdin.write(b"exit\n")
        self.recorder.stdin.flush()
        self.assertEqual(self.recorder.wait(60), 0)
        return self.recorder.stderr.read().decode()


class Rotation(RotationTest):
    def test_each_file_stands_alone_and_each_sample_is_in_one(self):
        shutil.copy(self.plain, self.dir / "app")
        summary = self.record(*USER_CLOCK, "--switch-output", "50ms", "sh", "-c",
                              "./app family 150; rm app")
        self.assertGreater(len(self.files()), 3)
        self.assertFalse((self.dir / "perf.data").exists())
        samples = [sample for path in self.files() for sample in self.samples("-i", path)]
        self.assertEqual(len(samples), written(summary))
        times = [sample["time"] for sample in samples]
        self.assertEqual(times, sorted(times))
        self.assertEqual(len({(s["tid"], s["time"]) for s in spinning(samples)}),
                         len(spinning(samples)))
        self.assert_true_paths(samples)
        self.assertGreater(len(spinning(samples)), 0.8 * len(samples))
        self.assertEqual({s["comm"] for s in spinning(samples)}, {"app", "first", "second"})

    def test_perf_names_the_stacks_of_a_later_file(self):
        self.need("perf")
        self.record(*USER_CLOCK, "--switch-output", "20K", self.plain, "family", 100)
        path = self.files()[-2]
        text = self.command("perf", "script", "-i", path, "-F", "tid,ip,sym", "--no-inline").stdout
        self.assertEqual([[name for name in stack if name in workload.CALLERS]
                          for stack in workload.perf_stacks(text.decode()) if stack],
                         [path_of(sample) for sample in self.samples("-i", path)
                          if sample["frames"]])
        self.assert_true_paths(self.samples("-i", path))

    def test_the_caps_delete_the_oldest_of_our_own(self):
        others = self.dir / "perf.data.2001010100000000"
        others.write_text("of another run")
        for cap, holds in ((("--switch-max-files", 3), lambda sizes: len(sizes) == 3),
                           (("--max-size", "100K"), lambda sizes: 60000 < sum(sizes) <= 102400)):
            summary = self.record(*USER_CLOCK, "--switch-output=30K", *cap, self.plain, "deep", 200,
                                  100)
            ours = self.files()[1:]
            names = re.findall(r"wrote (perf\.data\.\d+)\n", summary)
            self.assertGreater(len(names), len(ours))
            self.assertEqual([path.name for path in ours], names[-len(ours):])
            sizes = [path.stat().st_size for path in ours]
            self.assertTrue(holds(sizes) and max(sizes) < 36000, sizes)
            for path in ours:
                path.unlink()
        self.assertTrue(others.exists())

    def test_the_file_of_a_killed_recorder_joins_the_others(self):
        self.need_sampling()
        process = self.start_threads()
        recorder = self.start(UNSPOOL, "record", "-q", *USER_CLOCK, "--switch-output", "1h", "-p",
                              process.pid)
        self.await_size(30000)
        recorder.kill()
        recorder.wait()
        process.kill()
        cut = (self.dir / "perf.data").read_bytes()
        for _ in range(2):
            summary = self.record(*USER_CLOCK, "--switch-output", "1h", self.plain, "spin", 10)
            self.assertIn(f"flame -i {self.files()[-1].name}", summary)
        self.assertEqual([path.read_bytes() == cut for path in self.files()], [True, False, False])

    def test_the_recipe(self):
        self.need_sampling()
        recipe = (ROOT / "docs/recipes/slow-minute.md").read_text()
        start, ask, compare, draw = re.findall(r"```sh\n(.*?)```", recipe, re.S)
        env = {"PATH": f"{BUILD}:{os.environ['PATH']}", "PID": str(self.start_threads().pid)}

        def follow(block):
            return self.command("sh", "-ec", block, env=env).stdout.decode()
        follow(start)
        self.await_condition(lambda: b"leaf" in self.unspool("report", "-i", "profiles",
                                                             status=None).stdout)
        follow(ask)
        self.await_condition(lambda: list(self.dir.glob("profiles/perf.data.2*")))
        self.assertRegex(follow(compare), r"(?s) leaf .*\[all\]")
        follow(draw)
        self.assertIn("thread_main", (self.dir / "flame.html").read_text())
        self.await_condition(lambda: "next: " in (self.dir / "recorder.log").read_text())

    def test_on_a_signal(self):
        self.start_shell("--switch-output")
        self.run_in_shell(f"{self.plain} secret 60")
        first = self.ask_for_file()
        self.run_in_shell(f"{self.plain} deep 60 3")
        self.end_shell()
        self.assertEqual([{path_of(sample)[-2] for sample in spinning(samples)}
                          for samples in (first, self.samples("-i", self.files()[1]))],
                         [{"hold_secret"}, {"recurse"}])

    def test_a_folder_is_the_whole_recording(self):
        (self.dir / "night").mkdir()
        summary = self.record(*USER_CLOCK, "-z", "-o", "night/perf.data", "--switch-output",
                              "signal,50ms", self.plain, "family", 60)
        samples = self.samples("-i", "night")
        self.assertEqual(len(samples), written(summary))
        self.assert_true_paths(samples)
        start, stop = (samples[len(samples) * part // 4]["time"] for part in (1, 3))
        window = ",".join(f"{time // 10**9}.{time % 10**9:09}" for time in (start, stop))
        self.assertEqual(self.samples("-i", "night", "--time", window),
                         [sample for sample in samples if start <= sample["time"] <= stop])

    def test_files_go_by_the_clock_that_times_the_samples(self):
        self.start_shell("--switch-output", "1h", "--clockid", "realtime")
        self.run_in_shell(f"{self.plain} spin 60")
        self.assertEqual(self.files(), [])
        self.assert_true_paths(self.ask_for_file())

    def test_late_timers_are_not_lost_samples_of_the_last_file(self):
        self.record("-e", "cpu-clock", "-F", "max", "-g", "-m", "16M", "--switch-output", "200K",
                    self.with_fp, "spin", 200)
        self.assertLess(self.info("-i", self.files()[-1])["lost"], 50)

    def test_the_signal_does_not_end_a_plain_recording(self):
        self.assertIn("only with --switch-output",
                      self.record(*USER_CLOCK, "sh", "-c",
                                  f"kill -USR2 $PPID; {self.plain} spin 60; sleep 0.3"))
        self.assert_true_paths(self.samples())

    def test_one_file_ends_at_its_cap(self):
        summary = self.record(*USER_CLOCK, "--max-size", "100K", self.plain, "deep", 60000, 100)
        self.assertIn("reached --max-size", summary)
        self.assertAlmostEqual(self.size(), 102400, delta=5000)
        self.assertEqual(len(self.samples()), written(summary))

    def test_mistakes_are_named_and_run_nothing(self):
        for arguments, status, message in (
                (["--switch-output", "10"], 2, "--switch-output takes"),
                (["--switch-output", "1s", "-o", "/dev/null"], 2, "cannot be rotated"),
                (["--switch-max-files", "3"], 2, "needs --switch-output"),
                (["--keep", "soon"], 2, "--keep takes"),
                (["--keep", "1m", "-o", "-"], 2, "not to a pipe"),
                (["--keep", "1m", "-o", "no/folder"], 1, "cannot write no/folder")):
            with self.subTest(arguments):
                self.assertIn(message, self.record(*arguments, "touch", "ran", status=status))
        self.assertEqual(list(self.dir.iterdir()), [])


class FlightRecorder(RotationTest):
    def test_a_signal_writes_what_is_held_and_only_once(self):
        shutil.copy(self.plain, self.dir / "app")
        self.start_shell("--keep", "10m")
        self.run_in_shell("./app secret 60; rm app")
        self.assertEqual(list(self.dir.glob("perf.data*")), [])
        first = self.ask_for_file()
        self.assert_true_paths(first)
        self.assertNotIn(workload.SECRET, self.files()[0].read_bytes())
        self.assertEqual(self.files()[0].stat().st_mode & 0o777, 0o600)
        self.run_in_shell(f"{self.plain} deep 60 3")
        self.end_shell()
        self.assertEqual({path_of(s)[-2] for s in spinning(self.samples("-i", self.files()[1]))},
                         {"recurse"})

    def test_older_samples_are_forgotten_but_not_what_explains_the_rest(self):
        process = self.start_threads()
        summary = self.record(*USER_CLOCK, "-F", 499, "--keep", "0.6", "--duration", 1.5, "-p",
                              process.pid)
        [path] = self.files()
        samples = self.samples("-i", path)
        self.assertLess(len(samples), written(summary))
        self.assertLessEqual(samples[-1]["time"] - samples[0]["time"], 0.6e9)
        self.assert_true_paths(samples, least=5)
        self.assertLessEqual({sample["comm"] for sample in samples}, {"first", "second"})

    def test_its_memory_has_a_cap(self):
        summary = self.record(*USER_CLOCK, "--keep", "1h", "--max-size", "12K", self.plain, "deep",
                              1000, 20)
        self.assertIn("less is held than --keep asks for", summary)
        samples = self.samples("-i", self.files()[0])
        self.assertLess(len(samples), written(summary))
        self.assert_true_paths(samples, least=5)
