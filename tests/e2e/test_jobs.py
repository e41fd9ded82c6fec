"""The number of threads changes nothing. `make test-threads` runs this under ThreadSanitizer."""
import random

from support.toy import PID, ToyTest


class Jobs(ToyTest):
    def test_every_output_is_the_same_for_one_job_and_eight(self):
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
        r.write(self.dir / "perf.data")
        exports = [["export", "--format", name] for name in ("jsonl", "folded", "pprof", "perf")]
        for command in [["script"], ["script", "--stitch"], ["check", "--json"],
                        ["flame", "-o", "-"], *exports]:
            with self.subTest(command):
                one, eight = (self.unspool(*command, "--jobs", jobs).stdout for jobs in (1, 8))
                self.assertGreater(len(one), 100)
                self.assertTrue(one == eight)
