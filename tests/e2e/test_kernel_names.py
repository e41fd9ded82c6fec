"""Names in the kernel and its modules."""
import os
from pathlib import Path

from support.binaries import NamesTest, by_id
from support.perfdata import KERNEL, MODE_KERNEL, Recording

TEXT, MODULE, BPF = 0xffffffff81000000, 0xffffffffc0000000, 0xffffffffc0800000
KERNEL_ID = "5a" * 20
KALLSYMS = f"""\
0000000000000000 A fixed_percpu_data
{TEXT:x} T _text
{TEXT:x} T startup
{TEXT + 0x100:x} t schedule
{TEXT + 0x180:x} t $x
{TEXT + 0x200:x} W weak_hook
{TEXT + 0x300:x} T _etext
{MODULE + 0x40:x} t send\t[net_card]
{MODULE:x} t probe\t[net_card]
"""


def record(addresses, text=TEXT, module=MODULE, build_id=KERNEL_ID, path="/lib/net-card.ko.xz"):
    recording = Recording()
    recording.build_id("[kernel.kallsyms]", build_id, MODE_KERNEL)
    recording.kernel_mmap(text, 1 << 24)
    recording.kernel_mmap(module, 1 << 14, path, 0)
    for address in addresses:
        recording.sample(0, address, chain=[KERNEL, address], mode=MODE_KERNEL)
    return recording


class Kallsyms(NamesTest):
    def check(self, *arguments, text=TEXT, module=MODULE, **options):
        expected = {text + 1: "startup", text + 0x1ff: "schedule", text + 0x200: "weak_hook",
                    text + 0x9000: None, module + 0x3f: "probe", module + 0x40: "send"}
        self.assertEqual(self.names(record(expected, text, module), *arguments, **options),
                         list(expected.values()))

    def test_as_people_save_it(self):
        def numbers(change):
            return "".join(change(line[:16]) + line[16:] for line in KALLSYMS.splitlines(True))
        for text in [KALLSYMS, KALLSYMS.replace("\n", "\r\n"), KALLSYMS.replace("\n", "  \n\n"),
                     "\ufeff" + KALLSYMS.split("\n", 1)[1].rstrip(), numbers(str.upper),
                     numbers(lambda number: " 0x" + number), KALLSYMS.replace("\t", "  "),
                     KALLSYMS.replace("\n", "\r"),
                     KALLSYMS.replace(" ", "\t"), "# cat /proc/kallsyms\n" + KALLSYMS]:
            with self.subTest(text):
                self.put("kallsyms", text)
                self.check("--kallsyms", "kallsyms")

    def test_from_a_pipe(self):
        self.check("--kallsyms", "/dev/stdin", input=KALLSYMS.encode())

    def test_from_the_cache_after_another_boot(self):
        self.put(".debug" / by_id(KERNEL_ID) / "kallsyms", KALLSYMS)
        self.check()
        self.check(text=TEXT + 0x2000000, module=MODULE + 0x5000)

    def test_this_machines_kernel_does_not_name_another(self):
        self.assertEqual(self.names(record([TEXT + 0x1000])), [None])

    def test_useless_files_are_explained(self):
        hidden = "".join("0" * 16 + line[16:] for line in KALLSYMS.splitlines(True))
        for text, cause in [(hidden, "hides its addresses"), ("hello\n", "has no lines"),
                            (KALLSYMS.encode("utf-16"), "has no lines")]:
            self.put("kallsyms", text)
            self.assertEqual(self.names(record([TEXT + 1]), "--kallsyms", "kallsyms"), [None])
            self.assertIn(f"kallsyms {cause}", self.warnings("--kallsyms", "kallsyms"))

    def test_a_file_past_the_limit_is_not_read(self):
        for path, flags in [("kallsyms", ["--kallsyms", "kallsyms"]),
                            (".debug" / by_id(KERNEL_ID) / "kallsyms", [])]:
            os.truncate(self.put(path, KALLSYMS), (256 << 20) + 1)
            self.assertEqual(self.names(record([TEXT + 1]), *flags), [None])
            self.assertIn("past the limit of 256 MiB", self.warnings(*flags))

    def test_announced_code_that_reuses_an_address(self):
        recording = record([])
        for name in [b"bpf_prog_first", b"bpf_prog_second"]:
            recording.stamped(17, recording.pack("QIHH16s", BPF, 64, 1, 0, name))
            recording.sample(0, BPF + 8, chain=[KERNEL, BPF + 8], mode=MODE_KERNEL)
        self.assertEqual(self.names(recording), ["bpf_prog_first", "bpf_prog_second"])


class Images(NamesTest):
    def test_vmlinux(self):
        image = self.build("-g", "-nostdlib", "-static", "-Wl,-e,other_unit",
                           "-Wl,--defsym=_text=other_unit", output="vmlinux", sources=["other.c"])
        text = TEXT + 0x1000
        address = text + image.symbols["hidden"] - image.symbols["other_unit"]
        recording = Recording()
        recording.build_id("[kernel.kallsyms]", image.id, MODE_KERNEL)
        recording.kernel_mmap(TEXT, 1 << 24, offset=text)
        recording.sample(0, address, chain=[KERNEL, address], mode=MODE_KERNEL)
        frame = self.frames(recording, "--vmlinux", "vmlinux", "--lines")[0]
        self.assertEqual([f["symbol"] for f in [*frame["inlined"], frame]],
                         ["innermost", "middle", "hidden"])

        self.assertEqual(self.names(record([address]), "--vmlinux", "vmlinux"), [None])
        self.assertIn("vmlinux is not the recorded kernel", self.warnings("--vmlinux", "vmlinux"))

        place = Path("vmlinux")
        for path in ["usr/lib/debug" / by_id(image.id, ".debug"), "boot/vmlinux",
                     "boot/vmlinux-6.1.0", "usr/lib/debug/boot/vmlinux-6.1.0",
                     "lib/modules/6.1.0/build/vmlinux", "usr/lib/debug/lib/modules/6.1.0/vmlinux"]:
            place = self.put(Path("root", path), place)
            self.assertEqual(self.names(recording, "--symfs", "root"), ["hidden"], path)
        self.assertEqual(self.names(record([address]), "--symfs", "root"), [None])

    def test_module_file(self):
        self.put("card.s", '.text\nprobe: .fill 64\nsend: .fill 64\n'
                           '.section .init.text,"ax"\n.fill 8\nstart_up: .fill 64\n')
        self.command("gcc", "-c", "card.s", "-o", "card.ko")
        recording = record([MODULE + 9, MODULE + 64, MODULE + 128], path=self.dir / "card.ko")
        self.assertEqual(self.names(recording), ["probe", "send", None])
