"""Registers as each kernel records them: by name, and as the start of an unwind."""
import struct

from support.cross import CrossTest
from support.perfdata import (ABI_32, ABI_64, ABI_NONE, BASIC, KERNEL, MODE_KERNEL, Recording,
                              bits)
from support.program import ROOT, ProgramTest, symbols

PID = 7


class ArmTaskOnArm64(CrossTest):
    """A real Thumb program's registers and stack, as each kernel and recorder would store them."""
    IN_KERNEL = 0xffff800008001000

    def setUp(self):
        super().setUp()
        self.tool("arm", "gcc", "-g", "-mthumb", "-O2", "-static", f"-I{ROOT / 'src'}",
                  f"-I{ROOT / 'include'}", "-o", "program", ROOT / "tests/cross/snapshot.c",
                  "-DPERF_SP=13", ROOT / "src/arch/arm/regs_load.S")
        output = self.emulate("arm", "./program").stdout
        self.regs, self.stack = dict(enumerate(struct.unpack_from("<15Q", output))), output[512:]
        self.pc = struct.unpack_from("<Q", output, 8 * 15)[0] & ~1

    def unwinds(self, uname, mask, regs, in_kernel=False):
        recording = Recording(uname)
        recording.event(user_regs=mask, stack=8192)
        self.map_code(recording, PID, "arm", "program")
        where = {"ip": self.pc}
        if in_kernel:
            where = {"ip": self.IN_KERNEL, "chain": [KERNEL, self.IN_KERNEL], "mode": MODE_KERNEL}
        recording.sample(PID, regs={**self.regs, **regs}, stack=self.stack, abi=ABI_32, **where)
        recording.write(self.dir / "perf.data")
        (sample,) = self.samples()
        own = ["innermost", "compare", "sort", "main", "_start"]
        names = [(name or "").split(".")[0] for name in symbols(sample)]
        self.assertEqual([name for name in names if name in own], own)
        self.assertEqual(int(sample["frames"][in_kernel]["ip"], 16), self.pc)
        self.assertEqual((sample["arch"], sample["end"]), ("arm", "root"))

    def as_arm64(self, slot_15):
        return {15: slot_15, 30: self.regs[14], 31: self.regs[13], 32: self.pc}

    def test_since_linux_5_8(self):
        for in_kernel in (False, True):
            self.unwinds("aarch64", 0x1ffffffff, self.as_arm64(self.pc), in_kernel)

    def test_before_linux_5_8_slot_15_is_zero_or_junk(self):
        for slot_15 in (0, self.pc + 64):
            for in_kernel in (False, True):
                self.unwinds("aarch64", 0x1ffffffff, self.as_arm64(slot_15), in_kernel)

    def test_from_a_32_bit_recorder(self):
        for uname in ("aarch64", "armv8l"):
            self.unwinds(uname, 0xffff, {15: self.pc}, in_kernel=True)

    def test_from_a_32_bit_recorder_before_linux_5_8(self):
        for uname in ("aarch64", "armv8l"):
            for slot_15 in (0, self.pc + 64):
                self.unwinds(uname, 0xffff, {15: slot_15})


class MipsSystemCall(CrossTest):
    """The kernel reports $16 to $23 and $30 as some earlier interrupt left them."""
    IN_KERNEL, READ, SP, FP = 0x80101000, 4003, 29, 30

    def unwind(self, *flags, fp):
        self.tool("mipsel", "gcc", "-O0", *flags, "-static", f"-I{ROOT / 'src'}",
                  f"-I{ROOT / 'include'}", "-o", "program", ROOT / "tests/cross/snapshot.c",
                  f"-DPERF_SP={self.SP}", ROOT / "src/arch/mips/regs_load.S")
        output = self.emulate("mipsel", "./program").stdout
        regs = dict(enumerate(struct.unpack_from("<32Q", output)))
        recording = Recording("mipsel")
        recording.event(user_regs=0xf3ffffff, stack=8192)
        self.map_code(recording, PID, "mipsel", "program")
        recording.sample(PID, self.IN_KERNEL, [KERNEL, self.IN_KERNEL], mode=MODE_KERNEL,
                         regs={**regs, 2: self.READ, self.FP: regs[self.SP] + fp},
                         stack=output[512:], abi=ABI_32)
        recording.write(self.dir / "perf.data")
        (sample,) = self.samples()
        own = ["innermost", "compare", "sort", "main"]
        self.assertEqual([name for name in symbols(sample) if name in own], own)
        self.assertEqual(sample["end"], "root")

    def test_a_stale_frame_pointer_does_no_harm(self):
        for flags in (["-g"], []):
            for fp in (8, 64):
                with self.subTest(flags=flags, fp=fp):
                    self.unwind(*flags, fp=fp)


class InterruptedState(ProgramTest):
    # For each kernel, some bits of its mask and their names, extended registers among them.
    NAMES = {
        "x86_64": {0: "ax", 7: "sp", 8: "ip", 9: "flags", 23: "r15", 32: "xmm0", 62: "xmm15"},
        "i686": {6: "bp", 8: "ip", 15: "gs"},
        "aarch64": {0: "x0", 29: "x29", 30: "lr", 31: "sp", 32: "pc", 46: "vg"},
        "armv7l": {10: "r10", 11: "fp", 12: "ip", 13: "sp", 14: "lr", 15: "pc"},
        "ppc64le": {1: "r1", 32: "nip", 36: "link", 44: "mmcra", 45: "mmcr0", 58: "siar"},
        "ppc64": {31: "r31", 33: "msr", 34: "orig_r3", 35: "ctr", 38: "ccr", 51: "pmc1"},
        "ppc": {0: "r0", 32: "nip", 40: "trap", 42: "dsisr"},
        "riscv64": {0: "pc", 1: "ra", 2: "sp", 8: "s0", 10: "a0", 18: "s2", 31: "t6"},
        "s390x": {14: "r14", 16: "fp0", 31: "fp15", 32: "mask", 33: "pc"},
        "loongarch64": {0: "PC", 1: "%r1", 10: "%r10", 22: "%r22", 31: "%r31"},
        "mips64": {0: "PC", 1: "$1", 19: "$19", 25: "$25", 28: "$28", 31: "$31"},
    }

    def record(self, uname, mask, *samples):
        recording = Recording(uname)
        recording.event(fields=BASIC, user_regs=mask, intr_regs=mask)
        for sample in samples:
            recording.sample(PID, 0x1000, **sample)
        recording.write(self.dir / "perf.data")

    def test_every_kernel_names_its_registers(self):
        for uname, names in self.NAMES.items():
            with self.subTest(uname):
                self.record(uname, sum(1 << bit for bit in names),
                            {"regs": {bit: 0x100 + bit for bit in names},
                             "intr_regs": {bit: 0x200 + bit for bit in names}})
                (sample,) = self.samples("--regs")
                text = self.text("script", "-F", "+iregs,+uregs")
                case = str.upper if uname in ("x86_64", "i686", "s390x") else str
                for field, base in (("user_regs", 0x100), ("intr_regs", 0x200)):
                    values = {name: hex(base + bit) for bit, name in names.items()}
                    self.assertEqual(sample[field]["values"], values)
                    for name, value in values.items():
                        self.assertIn(f" {case(name)}:{value} ", text)

    def test_each_abi_word_on_powerpc(self):
        mask = 0x1fffffffffff
        regs = {bit: bit for bit in bits(mask)}
        self.record("ppc64", mask, *({"regs": regs, "intr_regs": regs, "abi": abi}
                                     for abi in (ABI_NONE, ABI_32, ABI_64)))
        samples = self.samples("--regs")
        for field in ("user_regs", "intr_regs"):
            self.assertEqual([(s[field]["abi"], len(s[field]["values"])) for s in samples],
                             [("none", 0), ("32", 45), ("64", 45)])
        self.assertEqual([sample["arch"] for sample in samples[1:]], ["ppc", "ppc64"])

    def test_a_32_bit_task_interrupted_in_a_64_bit_kernel(self):
        in_kernel = 0xc000000000012340
        recording = Recording("ppc64")
        recording.event(fields=BASIC, user_regs=1 << 32, intr_regs=1 << 32)
        recording.sample(PID, in_kernel, mode=MODE_KERNEL, abi=ABI_32,
                         regs={32: 0xffffffff10000400}, intr_regs={32: in_kernel})
        recording.write(self.dir / "perf.data")
        (sample,) = self.samples("--regs")
        self.assertEqual(sample["arch"], "ppc")
        self.assertEqual(sample["intr_regs"], {"abi": "32", "values": {"nip": hex(in_kernel)}})
        self.assertEqual([frame["ip"] for frame in sample["frames"]],
                         [hex(in_kernel), "0x10000400"])

    def test_registers_are_shown_only_on_request(self):
        self.record("aarch64", 1 << 32, {"regs": {32: 0x1000}, "intr_regs": {32: 0x1000}})
        self.assertFalse({"user_regs", "intr_regs"} & self.samples()[0].keys())
        self.assertNotIn("pc:", self.text("script"))
