"""`unspool top`, through a real terminal."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from support.binaries import SOURCES
from support.program import ROOT, SANITIZE, ProgramTest
from support.screen import Screen
from support.shop import USUAL, ShopTest


def cpu_ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15]))


class Recorded(ShopTest):
    def start(self, stacks=USUAL, **size):
        self.record(stacks)
        return Screen(self, "top", "-i", "perf.data", *self.places, **size)

    def test_sorting_grouping_and_searching(self):
        screen = self.start()
        screen.wait(r"100 ms in 100 samples.*\n.*self cost\n.*\n"
                    r" 45.00%  45.00% +45.0 ms  digit +shop")
        screen.press("s")
        screen.wait(r"total cost\n.*\n +96.00% +96.0 ms  main")
        screen.press("/", "wa", "Enter")
        text = screen.wait(r"matching wa\n.*\n  9.00%  24.00% .* walk +shop\n\n")
        self.assertNotIn("digit", text)
        screen.press("Escape")
        screen.wait("digit")
        screen.press("g")
        screen.wait(r"Binary\n 84.00% 100.00% .*/shop\n")
        screen.press("Enter")
        self.assertNotIn("shader", screen.wait("matching shop"))
        screen.quit()

    def test_from_a_function_to_its_callers_and_through_their_code(self):
        screen = self.start()
        screen.wait_for_cursor("digit")
        screen.press("Enter")
        screen.wait(r"digit: total 45.00%, self 45.00%\n.*\nCallers\n +30.00% .* parse.*\n"
                    r" +15.00% .* walk.*\nCallees\n")
        screen.press("Enter")
        screen.wait(r"(?s)parse: total 60.00%.*Callers.*main.*Callees.*30.00%.*digit.*10.00%.*copy")
        screen.press("Down")
        screen.wait_for_cursor("digit")
        screen.press("Left", "a")
        screen.wait(r"shop.c:9  SPOT\(parse\);\n 33.33%  33.33% +\w+ +nop")
        screen.wait_for_cursor("50.00%")
        screen.press("n")
        screen.wait_for_cursor("33.33%")
        screen.press("Left", "Left", "/", "shader", "Enter", "a")
        screen.wait("cannot annotate shader")
        screen.quit(key="C-c")

    def test_scrolling_resizing_and_names_that_stay_text(self):
        stacks = {("main", f"jit:f{i:02}"): 60 - i for i in range(50)}
        screen = self.start({**stacks, ("main", "jit:\x1b[2Jend"): 1})
        screen.wait("f19")
        screen.press("End", "Up")
        self.assertNotIn("f19", screen.wait_for_cursor(r"\\x1b\[2Jend"))
        screen.tmux("resize-window", "-x", 60, "-y", 60)
        screen.wait(r"(?s)f00.*f49.*q quit\n$")
        screen.press("?")
        screen.wait("Any key goes back")
        screen.press("x")
        screen.quit()

    def test_what_cannot_work_says_why(self):
        self.record()
        for flags, message in ((["-i", "perf.data"], b"needs a terminal"),
                               (["-i", "perf.data", "-F", "99"], b"only without -i"),
                               (["--symfs", "root", "true"], b"only with -i")):
            self.assertIn(message, self.unspool("top", *flags, status=2).stderr)


class Live(ProgramTest):
    def setUp(self):
        super().setUp()
        self.need("cc")
        if self.unspool("record", "-o", "probe.data", "--", "true", status=None).returncode:
            self.unavailable("the kernel does not let us sample")
        self.command("cc", "-O1", "-g", SOURCES / "server.c", "-o", "server")

    def serve(self):
        server = subprocess.Popen(["./server"], cwd=self.dir, env={}, stdout=subprocess.PIPE)
        self.addCleanup(server.communicate)
        self.addCleanup(server.kill)
        server.stdout.readline()
        return server

    def test_a_server_is_watched_paused_and_saved(self):
        server = self.serve()
        screen = Screen(self, "top", "-p", server.pid, "--window", "1s", "-d", "0.2")
        screen.wait_for_cursor("parse +server")
        server.send_signal(signal.SIGUSR1)
        screen.wait(r"(?s)\A(?!.*parse).*last 1.0 s.* render ")
        screen.press("/", "render", "Enter")
        screen.wait(r"(?s)matching render.* render ")
        screen.press("p")
        paused = screen.wait(r"paused\n.*matching render")
        server.kill()
        screen.wait("ended")
        screen.press("w")
        count = re.search(r"in ([\d,]+) samples", paused)[1]
        screen.wait(f"wrote {count} samples to top-1.data")
        screen.press("a")
        screen.wait(r"sink \^= 5;\n.*(mov|xor)")
        screen.quit()

        (self.dir / "server").unlink()
        report = self.text("report", "-i", "top-1.data")
        self.assertIn(f" in {count} samples", report)
        share = re.search(r"([\d.]+%).* render", paused)[1]
        self.assertRegex(report, f"{share} .* render ")
        self.assertNotIn("parse", report)

    def test_the_keys_of_the_recipe(self):
        recipe = (ROOT / "docs/recipes/live-server.md").read_text()
        self.assertEqual(re.findall(r"(?:Press|type|or|and) `(.)`", recipe), list("sgp/awq"))
        server = self.serve()
        screen = Screen(self, "top", "-p", server.pid)
        screen.wait_for_cursor("parse +server")
        screen.press("s")
        screen.wait(r"(?s)total cost.* serve ")
        screen.press("p", "/", "pars", "Enter", "Enter")
        screen.wait(r"(?s)paused.*Callers.* serve")
        screen.press("Escape")
        screen.wait("matching pars")
        screen.press("a")
        screen.wait(r"sink \+= 3;")
        screen.press("w")
        screen.wait("wrote .* top-1.data")
        screen.quit()
        self.assertIsNone(server.poll())
        self.unspool(*re.search(r"unspool (flame.*)", recipe)[1].split())
        self.assertIn("parse", (self.dir / "flame.html").read_text())

    def test_lost_samples_are_on_screen_and_in_the_saved_window(self):
        server = self.serve()
        screen = Screen(self, "top", "-p", server.pid, "--window", "10m", "-d", "0.1", "-g",
                        "-F", "5000", "-m", "1")
        screen.wait("parse")
        pid = int((self.dir / "pid").read_text())
        os.kill(pid, signal.SIGSTOP)
        until = cpu_ticks(server.pid) + 8
        while cpu_ticks(server.pid) < until:
            time.sleep(0.05)
        os.kill(pid, signal.SIGCONT)
        screen.wait(r"% +[\d.]+ m?s  \[lost samples\]")
        screen.press("p")
        screen.wait("paused")
        server.kill()
        screen.wait("ended")
        screen.press("w")
        screen.wait("wrote")
        screen.quit()
        self.assertIn("[lost samples]", self.text("report", "-i", "top-1.data"))

    def test_a_command_prints_after_the_screen_and_memory_stays_flat(self):
        screen = Screen(self, "top", "--window", "0.1", "-d", "0.01", "-F", "4000", "./server")
        self.assertNotIn("listening", screen.wait(r"last 0.1 s\n(.*\n)+.*parse"))
        pid = int((self.dir / "pid").read_text())

        def use_after(refreshes):
            for _ in range(refreshes):
                screen.wait(r"\A(?!" + re.escape(screen.text()) + ")")
            with open(f"/proc/{pid}/status") as status:
                kilobytes = int(re.search(r"RssAnon:\s+(\d+)", status.read())[1])
            return kilobytes, len(os.listdir(f"/proc/{pid}/fd"))

        before, after = use_after(10), use_after(30)
        self.assertLessEqual(after[1], before[1] + 6)
        if not SANITIZE:
            self.assertLess(after[0], before[0] + 4096)
        self.assertIn("listening", screen.quit())

    def test_a_wait_opens_the_code_of_its_call(self):
        self.unspool("record", "--wall", "--duration", "0.5s", "--", "./server")
        screen = Screen(self, "top", "-i", "perf.data")
        screen.wait("wall-time")
        screen.press("/", "usleep [", "Enter", "a")
        screen.wait_for_cursor(r"\d%.*<.*nanosleep")
        screen.quit()

    def test_the_status_of_a_command_that_ends_is_passed_on(self):
        screen = Screen(self, "top", "--", "sh", "-c", "exit 3")
        screen.wait("ended")
        screen.quit(3)
