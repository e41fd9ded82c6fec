"""Repair of the chains that kernels record. Each test writes the chain that its kernel would."""
import json

from accuracy import chains
from support.cross import CrossTest
from support.perfdata import ABI_32, BASIC, KERNEL, MODE_KERNEL, USER, Recording
from support.program import ROOT, symbols

PID, SP = 7, 0x7fff0000
OUTER = ["to_outer", "to_start"]
CALLERS = ["to_middle", *OUTER]


class ChainTest(CrossTest):
    """Addresses are the labels of fixtures/chains/ARCH.S, or numbers."""
    arch = ""

    def setUp(self):
        super().setUp()
        self.tool(self.arch, "gcc", "-nostdlib", "-static", "-o", "program",
                  ROOT / f"tests/fixtures/chains/{self.arch}.S")
        self.at = {name: address for name, address in self.labels(self.arch, "program").items()
                   if name.startswith(("at_", "to_"))}
        self.tool(self.arch, "objcopy", "-w", "-N", "at_*", "-N", "to_*", "program")

    def resolve(self, values):
        return [self.at.get(value, value) for value in values]

    def record(self, ip, chain, regs=None, stack=(), kernel=None, max_stack=0, **sample):
        recording = Recording(kernel or self.arch)
        recording.event(user_regs=sum(1 << bit for bit in regs or ()), stack=256 if stack else 0,
                        max_stack=max_stack)
        self.map_code(recording, PID, self.arch, "program")
        recording.mmap(PID, 0x7ffffff000, 0x1000, "[stack]", executable=False)
        recording.sample(PID, *self.resolve([ip]), self.resolve(chain),
                         regs=regs and dict(zip(regs, self.resolve(regs.values()))),
                         stack=recording.words(self.resolve(stack)), **sample)
        recording.write(self.dir / "perf.data")

    def expect(self, frames, missing=False):
        """Checks the user frames, and whether `check` knows of a caller that is not among them."""
        (sample,) = self.samples()
        got = [int(frame["ip"], 16) for frame in sample["frames"] if not frame["kernel"]]
        names = {address: name for name, address in self.at.items()}
        self.assertEqual([names.get(ip, ip) for ip in got],
                         [names.get(ip, ip) for ip in self.resolve(frames)])
        self.assertEqual(json.loads(self.text("check", "--json"))["caller_missing"], missing)
        return sample

    def repairs(self, chain, frames, missing=False, **sample):
        self.record(chain[0], [USER, *chain], **sample)
        return self.expect(frames, missing)


class UserPcLeadsTheChain(ChainTest):
    arch = "aarch64"

    def test_a_missing_pc_comes_back_from_the_sample(self):
        self.record("at_linked", [USER, *CALLERS])
        sample = self.expect(["at_linked", *CALLERS])
        self.assertEqual(symbols(sample), ["framed", "middle", "outer", "_start"])
        self.assertEqual([f["via"] for f in sample["frames"]], ["sample"] + 3 * ["chain"])

    def test_a_missing_pc_comes_back_from_the_registers_of_a_kernel_sample(self):
        in_kernel = 0xffff800008001000
        self.record(in_kernel, [KERNEL, in_kernel, USER, *CALLERS], regs={32: "at_linked"},
                    mode=MODE_KERNEL)
        self.expect(["at_linked", *CALLERS])

    def test_a_pc_that_is_there_is_not_repeated(self):
        self.repairs(["at_linked", *CALLERS], ["at_linked", *CALLERS], regs={32: "at_linked"})

    def test_recursion_at_the_return_address_keeps_both_frames(self):
        chain = ["to_framed", "to_framed", *CALLERS]
        self.repairs(chain, chain)

    def test_an_empty_user_chain_still_has_the_pc(self):
        self.record("at_linked", [USER])
        self.expect(["at_linked"])

    def test_a_sample_without_a_chain_has_the_pc_and_no_stack(self):
        recording = Recording(self.arch)
        recording.event(fields=BASIC)
        recording.sample(PID, self.at["at_leaf"])
        recording.write(self.dir / "perf.data")
        self.assertEqual(self.expect(["at_leaf"])["end"], "no-stack")

    def test_only_the_entry_point_is_a_root(self):
        whole, cut = ["at_linked", *CALLERS], ["at_linked", "to_middle"]
        self.assertEqual(self.repairs(whole, whole)["end"], "root")
        self.assertEqual(self.repairs(cut, cut)["end"], "chain-end")
        self.assertEqual(self.repairs(cut, cut, max_stack=2)["end"], "depth-limit")


class LeafCallerOnArm64(ChainTest):
    arch = "aarch64"

    def test_lr_is_added_wherever_the_chain_skips_it(self):
        for pc in ("at_leaf", "at_stub", "at_entry", "at_saved", "at_restored",
                   "at_unlinked_early"):
            with self.subTest(pc):
                sample = self.repairs([pc, *OUTER], [pc, *CALLERS], regs={30: "to_middle"})
                self.assertEqual(sample["frames"][1]["via"], "lr")

    def test_a_signed_lr_is_stripped(self):
        self.repairs(["at_signed", *OUTER], ["at_signed", *CALLERS],
                     regs={30: self.at["to_middle"] | 0x005a << 48})

    def test_lr_is_not_added_twice(self):
        for pc in ("at_linked", "at_described_late"):
            with self.subTest(pc):
                self.repairs([pc, *CALLERS], [pc, *CALLERS], regs={30: "to_middle"})

    def test_a_stale_lr_is_not_added(self):
        self.repairs(["at_stale", *CALLERS], ["at_stale", *CALLERS], regs={30: "to_framed"})
        self.repairs(["at_unlinked_late", *OUTER], ["at_unlinked_late", *OUTER], missing=True,
                     regs={30: "to_unlinked"})

    def test_a_recursive_caller_is_added_though_it_looks_stale_and_repeated(self):
        for pc in ("at_entry", "at_saved", "at_restored"):
            with self.subTest(pc):
                self.repairs([pc, "to_framed", *CALLERS], [pc, "to_framed", "to_framed", *CALLERS],
                             regs={30: "to_framed"})

    def test_an_lr_that_follows_no_call_is_not_added(self):
        self.repairs(["at_leaf", *OUTER], ["at_leaf", *OUTER], missing=True, regs={30: "at_saved"})

    def test_without_lr_the_caller_is_reported_missing(self):
        self.repairs(["at_leaf", *OUTER], ["at_leaf", *OUTER], missing=True)

    def test_a_caller_without_a_record_hides_its_own_caller(self):
        self.repairs(["at_leaf", *OUTER], ["at_leaf", "to_unlinked", *OUTER], missing=True,
                     regs={30: "to_unlinked"})

    def test_a_leaf_handler_returns_to_its_trampoline(self):
        self.repairs(["at_leaf", "to_middle", *CALLERS], ["at_leaf", "to_trampoline", *CALLERS],
                     missing=True, regs={30: "to_trampoline"})

    def test_nothing_is_added_without_the_binary(self):
        self.record("at_leaf", [USER, "at_leaf", *OUTER], regs={30: "to_middle"})
        (self.dir / "program").unlink()
        self.expect(["at_leaf", *OUTER])

    def test_the_added_caller_is_a_call_site_with_inlined_frames_in_either_order(self):
        (self.dir / "inline.c").write_text("""
            __attribute__((noipa)) int leaf(int x) { return x + 1; }
            static inline int inlined(int x) { return leaf(x); }
            __attribute__((noipa)) int host(int x) {
                int y = inlined(x);
                __asm__ volatile("to_host:" ::: "memory");
                return y;
            }""")
        self.tool(self.arch, "gcc", "-O2", "-g", "-nostdlib", "-static", "-e", "0", "-o", "program",
                  "inline.c")
        self.at = self.labels(self.arch, "program")
        self.tool(self.arch, "objcopy", "-N", "to_host", "program")
        self.record("leaf", [USER, "leaf"], regs={30: "to_host"})
        (sample,) = self.samples("--lines")
        self.assertEqual([(f["symbol"], f["line"]) for f in sample["frames"][1]["inlined"]],
                         [("inlined", 3)])
        self.assertRegex(self.text("script"), r"(?s)\bleaf\b.*\binlined\b.*\bhost\b")
        self.assertIn("host;inlined", self.text("export", "--format", "folded", "-o", "-"))


class LeafCallerOnPowerpc(ChainTest):
    """The chain is the PC, LR, a slot for each frame above the current one, and a zero."""
    arch = "ppc64le"

    def test_lr_stays_while_the_function_has_no_frame(self):
        for pc in ("at_leaf", "at_saved", "at_restored"):
            with self.subTest(pc):
                self.repairs([pc, *CALLERS, 0], [pc, *CALLERS])

    def test_a_repeated_or_stale_lr_goes(self):
        self.repairs(["at_linked", "to_middle", *CALLERS, 0], ["at_linked", *CALLERS])
        self.repairs(["at_stale", "to_framed", *CALLERS, 0], ["at_stale", *CALLERS])

    def test_a_slot_that_the_leaf_never_filled_goes(self):
        for junk in (0, "to_framed"):
            self.repairs(["at_leaf_with_frame", "to_middle", junk, *OUTER, 0],
                         ["at_leaf_with_frame", *CALLERS])

    def test_a_caller_that_is_in_neither_place_is_reported_missing(self):
        self.repairs(["at_popped", "to_framed", *OUTER, 0], ["at_popped", *OUTER], missing=True)

    def test_a_few_stack_words_bring_it_back(self):
        self.repairs(["at_popped", "to_framed", *OUTER, 0], ["at_popped", *CALLERS],
                     regs={1: SP, 32: "at_popped", 36: "to_framed"}, stack=[0, 0, "to_middle"])

    def test_the_slot_after_a_signal_frame_that_the_kernel_missed_goes(self):
        self.repairs(["at_leaf", "to_trampoline", "to_framed", *OUTER, 0],
                     ["at_leaf", "to_trampoline", *OUTER], missing=True)

    def test_the_final_zero_proves_that_libcs_start_is_the_root(self):
        chain = ["at_leaf", "to_libc"]
        self.assertEqual(self.repairs([*chain, 0], chain)["end"], "root")
        self.assertEqual(self.repairs(chain, chain)["end"], "chain-end")
        self.assertEqual(self.repairs(["at_leaf", "to_outer", 0], ["at_leaf", "to_outer"])["end"],
                         "chain-end")

    def test_a_recursive_caller_stays(self):
        self.repairs(["at_saved", "to_framed", "to_framed", *CALLERS, 0],
                     ["at_saved", "to_framed", "to_framed", *CALLERS])

    def test_the_pattern_starts_again_after_a_signal(self):
        self.repairs(["at_leaf", "to_framed", USER, "at_stale", "to_framed", *CALLERS, 0],
                     ["at_leaf", "to_framed", "at_stale", *CALLERS])

    def test_without_the_binary_only_a_plain_repeat_goes(self):
        self.record("at_linked", [USER, "at_linked", "to_middle", *CALLERS, 0])
        (self.dir / "program").unlink()
        self.expect(["at_linked", *CALLERS])


class LeafCallerOnRiscv(ChainTest):
    """The live ra takes the place of the first saved one."""
    arch = "riscv64"

    def test_a_live_ra_stays(self):
        self.repairs(["at_linked", *CALLERS], ["at_linked", *CALLERS])

    def test_a_stale_ra_goes(self):
        self.repairs(["at_stale", "to_framed", *OUTER], ["at_stale", *OUTER], missing=True)

    def test_a_frameless_leaf_costs_the_second_caller(self):
        self.repairs(["at_leaf", "to_middle", "to_start"], ["at_leaf", "to_middle", "to_start"],
                     missing=True)

    def test_the_chain_ends_after_a_leaf_that_saves_only_the_frame_pointer(self):
        self.repairs(["at_leaf_with_frame", "to_middle", "to_framed"],
                     ["at_leaf_with_frame", "to_middle"], missing=True)

    def test_a_few_stack_words_bring_the_displaced_caller_back(self):
        self.repairs(["at_stale", "to_framed", *OUTER], ["at_stale", *CALLERS],
                     regs={0: "at_stale", 1: "to_framed", 2: SP, 8: SP + 16},
                     stack=[SP + 32, "to_middle"])
        self.repairs(["at_leaf", "to_middle", "to_start"], ["at_leaf", *CALLERS],
                     regs={0: "at_leaf", 1: "to_middle", 2: SP, 8: SP + 16},
                     stack=[SP + 32, "to_outer"])


class LeafCallerOnS390(ChainTest):
    arch = "s390x"

    def test_r14_is_added_for_a_function_without_a_frame(self):
        self.repairs(["at_leaf", *OUTER], ["at_leaf", *CALLERS], regs={14: "to_middle"})

    def test_a_stale_r14_is_not_added(self):
        self.repairs(["to_framed", *CALLERS], ["to_framed", *CALLERS], regs={14: "to_framed"})


class LeafCallerOnX86(ChainTest):
    arch = "x86_64"

    def test_without_stack_words_the_caller_is_reported_missing(self):
        self.repairs(["at_leaf", *OUTER], ["at_leaf", *OUTER], missing=True)

    def test_a_frame_pointer_that_is_pushed_but_not_set_is_no_record(self):
        chain = ["at_half_described", "to_pushes_rbp_first", *OUTER]
        self.repairs(chain, chain, missing=True)

    def test_stack_words_give_every_caller_below_the_first_record(self):
        below = ["to_unlinked", 0, "to_middle"]
        for stack in (below, [*below, SP + 40, "to_outer"]):
            self.repairs(["at_leaf", *OUTER], ["at_leaf", "to_unlinked", *CALLERS],
                         regs={6: SP + 24, 7: SP, 8: "at_leaf"}, stack=stack)

    def test_too_few_stack_words_give_what_they_hold(self):
        self.repairs(["at_leaf", *OUTER], ["at_leaf", "to_unlinked", *OUTER], missing=True,
                     regs={6: SP + 24, 7: SP, 8: "at_leaf"}, stack=["to_unlinked"])

    def test_a_chain_from_a_reused_frame_pointer_is_dropped(self):
        self.repairs(["at_reuses_rbp", 0x1234, "to_start"], ["at_reuses_rbp", "to_middle"],
                     missing=True, regs={6: 0x5000, 7: SP, 8: "at_reuses_rbp"},
                     stack=[SP + 24, 0, "to_middle"])

    def test_a_table_that_omits_the_frame_pointer_repeats_no_caller(self):
        chain = ["at_half_described", *CALLERS]
        self.repairs(chain, chain)
        self.repairs(chain, chain, regs={6: SP, 7: SP, 8: chain[0]}, stack=[SP + 16, "to_middle"])

    def test_a_precise_ip_replaces_the_pc_of_the_interrupt(self):
        self.record("to_middle", [USER, self.at["to_middle"] + 1, *OUTER])
        self.expect(CALLERS)

    def test_a_precise_ip_leads_when_the_interrupt_came_in_a_callee(self):
        self.record("to_middle", [USER, "at_half_described", *CALLERS])
        self.expect(CALLERS)

    def test_a_precise_ip_leads_when_the_interrupt_came_after_its_return(self):
        self.record("at_half_described", [USER, *CALLERS])
        self.expect(["at_half_described", *CALLERS])


class SteppedChains(CrossTest):
    def setUp(self):
        super().setUp()
        self.need_qemu_plugins()

    def test_every_instruction_of_an_arm64_program(self):
        self.need("aarch64-linux-gnu-gcc", "qemu-aarch64")
        scores, _ = chains.measure(chains.builds("aarch64")[0], every=1)
        self.assertGreater(scores["kernel"]["gaps"], 200)
        for recorder in ("perf -g", "unspool -g"):
            self.assertEqual(scores[recorder]["false"], 0)
            self.assertGreater(scores[recorder]["exact"], 0.99 * scores[recorder].total())

    def test_views_of_an_x86_64_program_lose_no_function_and_invent_no_call(self):
        self.need("qemu-x86_64")
        _, scores = chains.measure(chains.builds("x86_64")[0], every=1)
        total = scores["kernel"].total()
        self.assertGreater(scores["kernel"]["false"], 0.1 * total)
        self.assertGreater(scores["perf -g"]["exact"], 0.9 * total)
        self.assertLess(scores["perf -g"]["false"], 0.002 * total)


class ArmChains(ChainTest):
    arch = "arm"

    def test_apcs_chains_are_kept(self):
        self.repairs(CALLERS, CALLERS)

    def test_a_missing_pc_comes_back(self):
        self.record("to_middle", [USER, *OUTER])
        self.expect(CALLERS)

    def test_a_chain_is_cut_where_it_turns_to_garbage(self):
        for garbage in (SP, "at_leaf"):
            sample = self.repairs(["to_middle", "to_outer", garbage, "to_start"],
                                  ["to_middle", "to_outer"], missing=True)
            self.assertEqual(sample["end"], "chain-end")

    def test_a_32_bit_task_on_arm64_gets_its_thumb_caller_from_lr(self):
        sample = self.repairs(["at_leaf", SP], ["at_leaf", "to_thumb_caller"], missing=True,
                              kernel="aarch64", abi=ABI_32,
                              regs={30: self.at["to_thumb_caller"] | 1})
        self.assertEqual(sample["arch"], "arm")
