"""Debian's Python under the BPF collector, on Debian's arm64 kernel."""
import shutil
import unittest

from guests import guest, test_guests
from guests.test_guests import in_guest
from runtimes import programs


class Arm64Python(test_guests.Booted, unittest.TestCase):
    port, cpu = guest.ARM64, test_guests.Arm64.cpu

    @classmethod
    def fill(cls, image):
        image.add_packages("libpython3.11-stdlib", "python3.11-minimal")
        shutil.copy(programs.HERE / "shop.py", image.root)
        guest.run(*cls.port.compiler, "-O2", "-shared", "-fPIC", programs.HERE / "native.c", "-o",
                  image.root / "libnative.so")

    @in_guest("""cp /libnative.so .
        unspool record -N -e cpu-clock -F 999 python3.11 -S /shop.py 0.4 workers
        unspool export -q --format jsonl -o samples""")
    def test_threads_and_forked_workers(self):
        self.assertIn("(with BPF)", self.read("stderr"))
        score = programs.score(self.samples(), "python")
        self.assertGreater(score["samples"], 1000)
        self.assertGreater(min(score["whole"], score["named"]), 0.8, score)
        self.assertEqual(score["impossible"], 0)

    @in_guest("""cp /libnative.so .
        python3.11 -S /shop.py 60 sleep &
        until grep -q nanosleep /proc/$!/wchan; do sleep 0.2; done
        unspool record -N --wall -p $! --duration 200ms
        kill $!
        unspool export -q --format folded -o folded""")
    def test_a_thread_that_was_asleep(self):
        self.assertRegex(self.read("folded"), ";<module>;main;.*nanosleep")
