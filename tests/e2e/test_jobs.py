"""The number of threads changes nothing. `make test-threads` runs this under ThreadSanitizer."""
import random
import re
from collections import Counter

from support.perfdata import USER
from support.toy import PID, ToyTest


class Jobs(ToyTest):
    def test_stack_dumps(self):
        choose = random.Random(1)
        r = self.recording(dump=6144)
        pids = [PID]
        for number in range(4000):
            if number % 20 == 0:
                r.fork(100 + number, choose.choice(pids))
                pids.append(100 + number)
                r.mmap(pids[-1], 0x500000 + number * 0x1000, 0x3000, "//anon")
                self.map(r, choose.choice(pids))
                r.round()
            path = ["leaf"] * choose.randint(1, 4) + ["middle", choose.choice(["left", "right"])]
            self.dump(r, path + ["main", "_start"], pid=choose.choice(pids))
            ip = 0x500000 + choose.randrange(4000 * 0x1000)
            r.sample(choose.choice(pids), ip, regs={7: 0x7000, 8: ip}, stack=bytes(8))
        self.assert_the_same_for_one_job_and_eight(r)

    def test_chains_that_repeat(self):
        """These go through the chain cache, and all add to one tree at once."""
        choose = random.Random(2)
        r = self.recording()
        r.mmap(PID, 0x500000, 0x100000, "//anon")
        for tid in range(1, 5):
            r.fork(PID, PID, tid=PID + tid)
        names = ["leaf", "middle", "left", "right"]
        chains = [[USER, choose.choice([self.at["leaf"], 0x500000 + choose.randrange(0x100000)]),
                   *(self.at[name] for name in choose.choices(names, k=choose.randint(1, 9))),
                   self.at["main"], self.at["_start"]] for _ in range(4000)]
        for number in range(12000):
            chain = choose.choice(chains[:50] if number % 2 else chains)
            r.sample(PID, chain[1], tid=PID + choose.randint(1, 4), chain=chain)
        self.assert_the_same_for_one_job_and_eight(r)
        self.unspool("export", "--format", "perf", "-o", "ours.data")
        self.assertEqual(*(self.text("export", "--format", "folded", "--jobs", 8, "-i", name)
                           for name in ("perf.data", "ours.data")))

    def test_chains_that_fill_the_cache_while_workers_share_it(self):
        choose = random.Random(3)
        r = self.recording()
        expected = Counter()
        for _ in range(10000):
            path = ["leaf", *choose.choices(["left", "right"], k=14), *["middle"] * 100, "main"]
            for _ in range(2):
                r.sample(PID, self.at["leaf"], period=1,
                         chain=[USER, *(self.at[name] for name in path)])
            expected[tuple(name for name in reversed(path) if name in ("left", "right"))] += 2
        r.write(self.dir / "perf.data")
        one, eight = (self.text("export", "--format", "folded", "--jobs", jobs)
                      for jobs in (1, 8))
        self.assertTrue(one == eight)
        self.assertTrue(expected == {tuple(re.findall("left|right", line)): int(line.split()[-1])
                                     for line in eight.splitlines()})

    def assert_the_same_for_one_job_and_eight(self, recording):
        recording.write(self.dir / "perf.data")
        exports = [["export", "--format", name] for name in ("jsonl", "folded", "pprof", "perf")]
        for command in [["script"], ["script", "--stitch"], ["check", "--json"],
                        ["flame", "-o", "-"], ["report", "--tree"], *exports]:
            with self.subTest(command):
                one, eight = (self.unspool(*command, "--jobs", jobs).stdout for jobs in (1, 8))
                self.assertGreater(len(one), 100)
                self.assertTrue(one == eight)
