"""What the views make of waits and wakers, in a recording whose every sample is known."""
from support.perfdata import ADDR, BASIC, CALLCHAIN, KERNEL, MODE_KERNEL, USER, Recording
from support.toy import PID, ToyTest

TEXT, MS = 0xffffffff81000000, 1_000_000
WAITING, PREEMPTED = 0x2000, 0x6000
HOLDER, WAITER = PID, PID + 1
KERNEL_NAMES = """_text __schedule schedule io_schedule futex_wait do_nanosleep sk_wait_data
    anon_pipe_read ep_poll odd_driver_wait do_syscall_64 irqentry_exit try_to_wake_up futex_wake
    hrtimer_wakeup hrtimer_interrupt _etext""".split()


class WaitViews(ToyTest):
    def setUp(self):
        super().setUp()
        (self.dir / "kallsyms").write_text("".join(
            f"{TEXT + 0x100 * number:x} T {name}\n" for number, name in enumerate(KERNEL_NAMES)))
        self.made = Recording()
        self.wall = self.made.event("wall-time")
        self.waker = self.made.event("waker", BASIC | CALLCHAIN | ADDR, config=9, period=1)
        self.made.kernel_mmap(TEXT, 1 << 20)
        self.made.comm(PID, "holder", exec=True)
        self.map(self.made, PID)
        self.made.fork(PID, PID, tid=WAITER)
        self.made.comm(PID, "waiter", tid=WAITER)
        self.now = 2000 * MS

    def add(self, milliseconds, kernel, user, state=WAITING, tid=WAITER, **options):
        chain = [KERNEL, *(TEXT + 0x100 * KERNEL_NAMES.index(name) + 8 for name in kernel.split()),
                 USER, *(self.at[name] for name in user.split())]
        self.made.sample(PID, chain[1], chain=chain, tid=tid, mode=MODE_KERNEL | state,
                         period=milliseconds * MS, time=self.now + milliseconds * MS, **options)

    def wait(self, milliseconds, kernel, user="leaf middle left main", waker=None, **options):
        if waker:
            self.add(milliseconds, *waker, 0, HOLDER, event=self.waker, address=PID << 32 | WAITER)
        self.add(milliseconds, kernel, user, **options)
        self.now += milliseconds * MS

    def view(self, *arguments, **options):
        self.made.write(self.dir / "perf.data")
        return self.text(*arguments, "--kallsyms", "kallsyms", **options)

    def contend(self):
        lock = "__schedule schedule futex_wait do_syscall_64"
        self.wait(60, lock, waker=("try_to_wake_up futex_wake", "middle right main"))
        self.wait(30, lock, waker=("try_to_wake_up hrtimer_wakeup hrtimer_interrupt", "left main"))
        self.wait(10, lock)
        self.wait(25, "__schedule schedule irqentry_exit", "right main", state=PREEMPTED)

    def test_each_kind(self):
        kinds = {"futex_wait": "lock", "io_schedule": "disk", "sk_wait_data": "network",
                 "do_nanosleep": "sleep", "anon_pipe_read": "pipe", "ep_poll": "poll",
                 "odd_driver_wait": "blocked"}
        for function in kinds:
            self.wait(1, f"__schedule schedule {function} do_syscall_64")
        folded = self.view("export", "--format", "folded")
        self.assertNotIn("schedule", folded)
        self.assertEqual({line.split(";")[-1] for line in folded.splitlines()},
                         {f"leaf [{kind}] {MS}" for kind in kinds.values()})
        self.assertEqual([sample["wait"] for sample in self.samples("--kallsyms", "kallsyms")],
                         list(kinds.values()))

    def test_the_top_row_is_the_call_that_waited(self):
        self.contend()
        self.assertRegex(self.view("report"),
                         r"Binary\n +80.00% .* leaf \[lock\] +toy\n +20.00% .* right \[preempted\]")
        self.assertIn("leaf: total 80.00%", self.view("report", "--callers", "lea"))
        self.assertIn("waiter;main;right;right [preempted] 25000000\n",
                      self.view("export", "--format", "folded"))

    def test_pprof_agrees(self):
        self.contend()
        self.view("export", "--format", "pprof", "-o", "profile.pb.gz")
        profile = self.command("gzip", "-dc", "profile.pb.gz").stdout
        self.assertIn(b"leaf [lock]", profile)
        self.assertNotIn(b"schedule", profile)

    def test_wakers(self):
        self.contend()
        for filter in ((), ("--tid", WAITER), ("--comms", "waiter"), ("--event", "wall-time")):
            self.assertRegex(self.view("report", "--wakers", "left", *filter),
                             rf"(?s)blocked under it for 100 ms.* 60.00% .* holder \(thread {PID}\)"
                             r"\n +middle\n +right\n +main\n\n 30.00% [^\n]* by \[interrupt\]\n"
                             r" +hrtimer_wakeup\n +hrtimer_interrupt\n\n 10.00% [^\n]*no waker")
        self.assertIn("No thread was blocked", self.view("report", "--wakers", "right"))

    def test_a_queue_for_a_lock_is_followed_back(self):
        lock, wake = "__schedule futex_wait", "try_to_wake_up futex_wake"
        self.add(90, wake, "right main", 0, HOLDER, event=self.waker, address=PID << 32 | WAITER)
        self.add(90, lock, "leaf left main")
        self.add(110, wake, "left main", 0, WAITER, event=self.waker, address=PID << 32 | PID + 2)
        self.add(110, lock, "leaf left main", tid=PID + 2)
        self.assertRegex(self.view("report", "--wakers", "leaf"),
                         r"(?s)55.00% [^\n]* woken by waiter.*Followed back:\n\n"
                         r" 90.00% [^\n]* held up by holder.* 10.00% [^\n]* held up by waiter")

    def test_wakers_of_a_range_and_of_several_recordings(self):
        self.contend()
        self.assertRegex(self.view("report", "--wakers", "left", "--time", "2.05,2.07"),
                         r"(?s)for 20.0 ms.*50.00% .*holder.*50.00% .*interrupt")
        (self.dir / "copy.data").write_bytes(self.made.to_bytes())
        self.assertRegex(self.view("report", "--wakers", "left", "-i", "perf.data", "-i",
                                   "copy.data"), r"60.00% +120 ms in 2 samples")

    def test_jsonl(self):
        self.contend()
        self.view("info")
        held, timed, unknown, preempted = self.samples("--kallsyms", "kallsyms")
        self.assertEqual([held["waker"]["tid"], *(f["symbol"] for f in held["waker"]["frames"])],
                         [HOLDER, "futex_wake", "middle", "right", "main"])
        self.assertEqual((timed["waker"]["comm"], len(timed["waker"]["frames"])),
                         ("[interrupt]", 2))
        self.assertNotIn("waker", unknown)
        self.assertEqual((held["state"], preempted["state"]), ("blocked", "preempted"))
        self.assertEqual(len(self.samples("--event", "waker")), 2)

    def test_a_recording_without_wakers_says_so(self):
        self.made = self.recording()
        self.made.sample(PID, self.at["leaf"])
        self.made.write(self.dir / "perf.data")
        self.assertIn(b"record --wall", self.unspool("report", "--wakers", "leaf", status=1).stderr)
