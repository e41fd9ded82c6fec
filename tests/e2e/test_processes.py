"""Who a sample belongs to, and what was mapped at that moment."""
from support import perfdata
from support.perfdata import KERNEL, MODE_KERNEL, USER, Recording
from support.program import ProgramTest, symbols
from support.toy import BASE, BP, IP, PID, SP, ToyTest

WHOLE = ["leaf", "middle", "left", "main", "_start"]


class AddressSpaces(ProgramTest):
    def setUp(self):
        super().setUp()
        self.r = Recording()
        self.r.comm(1, "shell", exec=True)
        self.r.mmap(1, 0x1000, 0x4000, "/none/shell")

    def sample(self, pid, ip, **fields):
        self.r.sample(pid, ip, chain=[USER, ip], **fields)

    def seen(self):
        self.r.write(self.dir / "perf.data")
        return [(s.get("comm"), s["frames"][0]["dso"]) for s in self.samples()]

    def test_a_child_inherits_and_then_goes_its_own_way(self):
        self.r.fork(2, 1)
        self.r.mmap(2, 0x1000, 0x1000, "/none/child")
        self.r.mmap(1, 0x9000, 0x1000, "/none/late")
        for pid, ip in (2, 0x1010), (2, 0x2010), (2, 0x9010), (1, 0x1010):
            self.sample(pid, ip)
        self.assertEqual([dso for _, dso in self.seen()],
                         ["/none/child", "/none/shell", None, "/none/shell"])

    def test_exec_drops_the_old_mappings_and_a_rename_does_not(self):
        self.r.comm(1, "renamed")
        self.sample(1, 0x1010)
        self.r.comm(1, "new", exec=True)
        self.sample(1, 0x1010)
        self.assertEqual(self.seen(), [("renamed", "/none/shell"), ("new", None)])

    def test_threads_share_mappings_but_not_names(self):
        self.r.fork(1, 1, tid=5)
        self.r.comm(1, "worker", tid=5)
        self.r.mmap(1, 0x9000, 0x1000, "/none/plugin", tid=5)
        self.sample(1, 0x9010)
        self.sample(1, 0x1010, tid=5)
        self.assertEqual(self.seen(), [("shell", "/none/plugin"), ("worker", "/none/shell")])

    def test_samples_follow_exit_and_ids_are_reused(self):
        self.r.fork(2, 1)
        self.r.comm(2, "first", exec=True)
        self.r.mmap(2, 0x9000, 0x1000, "/none/first")
        self.r.exit(2)
        self.sample(2, 0x9010)
        self.r.fork(2, 1)
        self.sample(2, 0x9010)
        self.assertEqual(self.seen(), [("first", "/none/first"), ("shell", None)])

    def test_a_process_that_was_found_running_inherits_nothing(self):
        self.r.fork(2, 1, synthesized=True)
        self.sample(2, 0x1010)
        self.assertIsNone(self.seen()[0][1])

    def test_data_mapped_over_code_ends_it(self):
        self.r.mmap(1, 0x2000, 0x1000, "/none/data", executable=False)
        for ip in 0x1fff, 0x2000, 0x3000:
            self.sample(1, ip)
        self.assertEqual([dso for _, dso in self.seen()], ["/none/shell", None, "/none/shell"])

    def test_samples_without_a_user_stack_say_why(self):
        self.r.fork(9, 0)
        self.r.comm(9, "kworker")
        for pid in 9, 1:
            self.r.sample(pid, 2**64 - 2**30, chain=[KERNEL, 2**64 - 2**30], mode=MODE_KERNEL)
        self.r.write(self.dir / "perf.data")
        self.assertEqual([s["end"] for s in self.samples()], ["kernel-thread", "no-stack"])

    def test_a_guest_is_not_named_from_the_host(self):
        self.r.sample(1, 0x1010, mode=perfdata.MODE_GUEST_USER)
        self.r.sample(1, 0x1010, mode=perfdata.MODE_GUEST_KERNEL)
        self.assertEqual([dso for _, dso in self.seen()], [None, "[guest.kernel.kallsyms]"])


class Stacks(ToyTest):
    def test_a_dump_unwinds_to_the_root(self):
        r = self.recording(dump=8192)
        self.dump(r, WHOLE)
        [sample] = self.read(r)
        self.assertEqual((symbols(sample), sample["end"]), (WHOLE, "root"))
        self.assertEqual([(int(f["ip"], 16), f["via"]) for f in sample["frames"][:2]],
                         [(self.at["leaf"], "sample"), (self.at["middle"], "cfi")])

    def test_the_rest_of_a_split_mapping_keeps_its_file_offset(self):
        r = self.recording(dump=8192)
        r.mmap(PID, BASE, 0x2000, self.toy)
        r.mmap(PID, BASE, 0x1000, self.toy, executable=False)
        self.dump(r, WHOLE)
        self.assertEqual(symbols(self.read(r)[0]), WHOLE)

    def test_a_binary_with_another_build_id_or_cpu_is_not_used(self):
        r = self.recording(dump=8192)
        r.build_id(self.toy, "ff" * 20)
        self.dump(r, WHOLE)
        [sample] = self.read(r)
        self.assertEqual((set(symbols(sample)), sample["end"]), ({None}, "wrong-binary"))
        self.assertNotIn("cfi", [frame["via"] for frame in sample["frames"]])

        r = Recording("aarch64")
        self.map(r, PID)
        r.sample(PID, self.at["leaf"], chain=[USER, self.at["leaf"]])
        [sample] = self.read(r)
        self.assertEqual((symbols(sample), sample["arch"]), ([None], "aarch64"))

    def test_the_architecture_of_a_killed_recording_comes_from_its_binaries(self):
        r = self.recording()
        r.sample(PID, self.at["leaf"], chain=[USER, self.at["leaf"]])
        r.write(self.dir / "perf.data", killed=True)
        self.assertEqual(self.samples()[0]["arch"], "x86_64")

    def test_a_branch_stack_gives_return_addresses(self):
        r = self.recording(branch_type=perfdata.BRANCH_CALL_STACK)
        calls = [(self.at[name] - 5, self.start[callee]) for callee, name in zip(WHOLE, WHOLE[1:3])]
        r.sample(PID, self.at["leaf"], chain=[USER, self.at["leaf"]], branches=calls)
        self.assertEqual([(int(f["ip"], 16), f["via"]) for f in self.read(r)[0]["frames"]],
                         [(self.at["leaf"], "sample"), (self.at["middle"], "lbr"),
                          (self.at["left"], "lbr")])

    def test_a_truncated_dump_goes_on_from_a_chain_only_where_they_overlap(self):
        r = self.recording(dump=2560)
        self.dump(r, WHOLE, chain=[USER, *(self.at[name] for name in WHOLE)])
        self.dump(r, WHOLE, chain=[USER, *(self.at[name] for name in ["leaf", "right", "main"])])
        joined, apart = self.read(r)
        self.assertEqual(symbols(joined), WHOLE)
        self.assertEqual((symbols(apart), apart["end"]), (WHOLE[:3], "stack-truncated"))

    def test_registers_are_named(self):
        r = self.recording(user_regs=1 << SP | 1 << IP, intr_regs=1 << BP)
        r.sample(PID, 0x10, regs={SP: 0xabc, IP: 0x10}, intr_regs={BP: 1})
        [sample] = self.read(r, "--regs")
        self.assertEqual(sample["user_regs"],
                         {"abi": "64", "values": {"sp": "0xabc", "ip": "0x10"}})
        self.assertEqual(self.text("script", "-F", "iregs,uregs"),
                         " ABI:2    BP:0x1  ABI:2    SP:0xabc    IP:0x10 \n")

    def test_a_group_read_is_one_object_with_counts(self):
        r = self.recording(read_format=perfdata.READ_GROUP | perfdata.READ_ID)
        other = r.event("faults", read_format=perfdata.READ_GROUP | perfdata.READ_ID)
        r.sample(PID, 0x10, counts=[(5, r.events[0].id), (9, other.id)])
        self.assertEqual([s["counts"] for s in self.read(r)],
                         [[{"event": "cpu-clock", "value": 5}, {"event": "faults", "value": 9}]])
