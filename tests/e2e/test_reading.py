"""Every form in which a recording may arrive gives the same samples."""
import bz2
import gzip
import json
import lzma
import os
import select
import subprocess
import threading

from support import perfdata as p
from support import recordings
from support.program import ROOT, UNSPOOL, ProgramTest


def ips(sample):
    return [int(frame["ip"], 16) for frame in sample["frames"]]


def xz(data):
    return lzma.compress(data, preset=0)


class ReadingTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.need("zstd")
        self.path = self.dir / "perf.data"

    def read(self, data, *flags):
        self.path.write_bytes(data)
        return self.samples(*flags)

    def info(self, data, warning=None):
        self.path.write_bytes(data)
        result = self.unspool("info", "--json")
        if warning:
            self.assertRegex(result.stderr.decode(), rf"\A[^\n]*{warning}[^\n]*\n\Z")
        else:
            self.assertEqual(result.stderr, b"")
        return json.loads(result.stdout)

    def refusal(self, data):
        self.path.write_bytes(data)
        return self.unspool("info", status=1).stderr.decode()

    def names(self, data):
        return [event["name"] for event in self.info(data)["events"]]


class FormsTest(ReadingTest):
    def test_every_field_in_both_byte_orders_and_formats(self):
        for arch, mask in ("x86_64", recordings.X86_REGS), ("ppc64", recordings.PPC_REGS):
            for pipe in False, True:
                with self.subTest(arch=arch, pipe=pipe):
                    first, second = self.read(recordings.rich(arch, mask).to_bytes(pipe), "--regs")
                    self.assertEqual((first["event"], first["period"]), ("cycles", 3))
                    self.assertEqual((second["event"], second["pid"]), ("faults", 8))
                    self.assertEqual(list(first["intr_regs"]["values"].values())[:2],
                                     ["0x400200", "0x400201"])

    def test_attrs_of_any_size(self):
        expected = self.read(recordings.plain().to_bytes())
        self.assertEqual([sample["period"] for sample in expected], list(range(1, 21)))
        for size in 64, 72, 96, 136, 144, 512:
            for pipe in False, True:
                data = recordings.plain(attr_size=size).to_bytes(pipe)
                self.assertEqual(self.read(data), expected)

    def test_compressed_files_from_a_path_or_standard_input(self):
        def two_members(data):
            return gzip.compress(data[:500]) + gzip.compress(data[500:])

        r = recordings.plain(samples=9000)
        expected = self.read(r.to_bytes())
        path = self.dir / "café au lait.data"
        for pipe in False, True:
            for compress in bytes, two_members, recordings.zstd, xz:
                path.write_bytes(compress(r.to_bytes(pipe)))
                self.assertEqual(self.samples("-i", path), expected)
                self.assertEqual(self.samples("-i", "-", input=path.read_bytes()), expected)
        with path.open("rb") as redirected:
            self.assertEqual(self.samples("-i", "-", stdin=redirected), expected)
        self.assertEqual(sorted(os.listdir(self.dir)), [path.name, "perf.data"])

    def test_compressed_records_in_both_forms(self):
        expected = self.read(recordings.plain(samples=9000).to_bytes())
        for second_form in False, True:
            r = recordings.compress_records(recordings.plain(samples=9000), 333, second_form)
            self.assertEqual(self.read(r.to_bytes(pipe=second_form)), expected)

    def test_the_first_magic_and_a_bitmap_of_32_bit_words(self):
        for arch in "i686", "ppc":
            data = recordings.plain(arch).to_bytes()
            self.assertEqual(self.info(b"PERFFILE" + data[8:])["samples"], 20)
        narrow = data[:72] + data[76:80] + data[72:76] + data[80:]
        self.assertEqual(self.info(narrow)["arch"], "ppc")

    def test_an_unknown_architecture_keeps_its_chains(self):
        sample = self.read(recordings.plain("sparc64", big_endian=True).to_bytes())[0]
        self.assertEqual(ips(sample), [0x400100, 0x400800])

    def test_a_directory_of_threads_merges_by_time(self):
        for compressed in False, True:
            folder, header = self.dir / f"threads-{compressed}", recordings.plain(samples=0)
            folder.mkdir()
            header.features[24] = header.words([1])
            header.write(folder / "data")
            for index, number in enumerate((0, 2, 10)):
                part = p.Recording()
                for n in range(index, 30, 3):
                    part.sample(7, 0x400100, time=2 * 10**9 + n, period=n)
                    part.round()
                if compressed:
                    recordings.compress_records(part)
                (folder / f"data.{number}").write_bytes(b"".join(part.records))
            (folder / "data.1").touch()
            for path in folder, folder / "data":
                self.assertEqual([(s["period"], s["comm"]) for s in self.samples("-i", path)],
                                 [(n, "app") for n in range(30)])
        self.assertIn("only the header", self.refusal((folder / "data").read_bytes()))
        os.mkfifo(folder / "data.3")
        self.assertIn(b"data.3 is not a regular file",
                      self.unspool("info", "-i", folder, status=1, timeout=30).stderr)

    def test_a_live_pipe_shows_samples_before_it_ends(self):
        with subprocess.Popen([UNSPOOL, "script", "-i", "-"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, env={}, bufsize=0) as process:
            writing = threading.Thread(
                target=process.stdin.write, args=[recordings.plain(samples=9000).to_bytes(True)])
            writing.start()
            self.assertTrue(select.select([process.stdout], [], [], 60)[0])
            writing.join()
            self.assertEqual(process.communicate()[0].count(b"cpu-clock"), 9000)

    def test_a_recording_that_the_first_release_wrote(self):
        samples = self.samples("-i", ROOT / "tests/fixtures/recordings/trailer-1.data")
        self.assertEqual(
            [(s["end"], [(frame["ip"], frame["via"]) for frame in s["frames"]]) for s in samples],
            [("root", [("0x401070", "sample"), ("0x40105c", "cfi"), ("0x401020", "cfi"),
                       ("0x40100c", "cfi")]),
             ("stack-truncated", [("0x401070", "sample"), ("0x401070", "cfi")])])


class OrderTest(ReadingTest):
    def test_time_order_with_ties_and_a_straggler(self):
        r = p.Recording()
        for period, time in enumerate([30, 50, 20, 50, None, 60, None, 70, None, 10]):
            r.sample(7, 1, time=time, period=period) if time else r.round()
        self.assertEqual([s["period"] for s in self.read(r.to_bytes())], [9, 2, 0, 1, 3, 5, 7])

    def test_samples_without_a_time_keep_their_order(self):
        r = p.Recording()
        r.event(fields=p.IP | p.TID, period=7)
        for ip in 3, 1, 2:
            r.sample(7, ip)
        self.assertEqual([(ips(s), s["period"]) for s in self.read(r.to_bytes())],
                         [([3], 7), ([1], 7), ([2], 7)])

    def test_records_without_sample_ids_stay_among_their_samples(self):
        r = p.Recording()
        r.event(flags=0)
        for name, time in ("third", 30), ("first", 10), ("second", 20):
            r.comm(7, name)
            r.sample(7, 1, time=time)
        self.assertEqual([s["comm"] for s in self.read(r.to_bytes())], ["first", "second", "third"])

    def test_deferred_chains_join_their_samples(self):
        r = p.Recording()
        r.event(flags=p.SAMPLE_ID_ALL | p.DEFER_CALLCHAIN)
        kernel = 0xffffffff81000010
        for n in range(1500):
            for tid, cookie in (7, n), (8, n), (7, n):
                r.sample(7, kernel, [p.KERNEL, kernel, p.USER_DEFERRED, cookie], tid=tid,
                         mode=p.MODE_KERNEL)
            r.deferred_chain(7, n, [0x8000 + n, 0x10], tid=8)
            r.deferred_chain(7, n, [0x7000 + n, 0x10], tid=7)
        r.sample(7, kernel, [p.KERNEL, kernel, p.USER_DEFERRED, 5], tid=9, mode=p.MODE_KERNEL)
        self.assertEqual([ips(s) for s in self.read(r.to_bytes())],
                         [[kernel, base + n, 0x10] for n in range(1500)
                          for base in (0x7000, 0x8000, 0x7000)] + [[kernel]])


class DialectsTest(ReadingTest):
    def test_payloads_that_follow_their_records(self):
        r = recordings.plain(samples=1)
        decoy = r.records[2] * 9000
        r.record(71, r.words([len(decoy), 0, 0, 0, 0]))
        r.records.append(decoy)
        r.sample(7, 1)
        for pipe in False, True:
            self.assertEqual(self.info(r.to_bytes(pipe))["samples"], 2)
        self.assertEqual(len(self.samples("-i", "-", input=r.to_bytes(pipe=True))), 2)

    def test_names_come_from_wherever_the_recorder_left_them(self):
        def nameless():
            r = p.Recording()
            r.event(type=2, config=316)
            r.features[12] = None
            return r, recordings.tracing_data(r, "sched", "sched_switch", 316)

        def check(r, pipe=False):
            r.sample(7, 1)
            self.assertEqual(self.names(r.to_bytes(pipe)), ["sched:sched_switch"])

        r, tracing = nameless()
        r.features[1] = tracing
        check(r)
        r, tracing = nameless()
        r.records.append(r.framed(66, r.pack("II", len(tracing), 0)) + tracing)
        check(r, pipe=True)
        r, tracing = nameless()
        r.record(66, r.pack("I", len(tracing)) + tracing)  # as simpleperf has it
        check(r)
        r, _ = nameless()
        r.features[129] = b"a\0b\0event_type_info\0cpu-clock,1,0\nsched:sched_switch,2,316\0"
        check(r)
        r, _ = nameless()
        r.record(65, r.words([316]) + p.c_string("sched:sched_switch"))
        check(r, pipe=True)
        r, _ = nameless()
        r.record(78, r.words([2, r.events[0].id]) + p.c_string("sched:sched_switch"))
        check(r, pipe=True)

    def test_events_without_names_are_spelled_as_for_perf(self):
        r = p.Recording()
        r.features[12] = None
        expected = {
            "cycles:upp": dict(type=0, config=8 << 32,
                               flags=p.EXCLUDE_KERNEL | p.EXCLUDE_HV | 2 << 15),
            "page-faults:kh": dict(config=2, flags=p.EXCLUDE_USER),
            "LLC-store-misses": dict(type=3, config=0x10102), "cache 0x9": dict(type=3, config=9),
            "raw 0x1c2:G": dict(type=4, config=0x1c2, flags=1 << 19), "breakpoint": dict(type=5),
            "tracepoint 5": dict(type=2, config=5), "type 9 config 0x1": dict(type=9, config=1)}
        for attr in expected.values():
            r.event(**attr)
        r.round()
        self.assertEqual(self.names(r.to_bytes()), list(expected))

    def test_plain_ids_and_those_that_simpleperf_adds_later(self):
        r = p.Recording()
        fields = p.IP | p.TID | p.TIME | p.ID | p.CPU
        r.event("one", fields)
        late = p.Event(**{**vars(r.event("two", fields)), "id": 555})
        r.comm(7, "app")
        r.record(32774, r.words([1, 1, 555]))
        r.record(32772, b"split")
        r.sample(7, 1, event=late)
        r.features[11] = r.string("hiperf record -a")
        self.assertEqual([e["samples"] for e in self.info(r.to_bytes())["events"]], [0, 1])
        self.assertIn("hiperf record -a", self.text("info"))

    def test_what_is_unknown_is_skipped_and_told_once(self):
        r = recordings.plain()
        offset = len(r.to_bytes(killed=True))
        for type in 40, 99, 99:
            r.record(type, bytes(64))
        r.sample(7, 1)
        self.assertEqual(
            self.info(r.to_bytes(), f"unknown types: 3, .* 40 at offset {offset}")["samples"], 21)
        r = recordings.plain()
        r.features.update({77: b"new", 78: b"newer"})
        for pipe in False, True:
            self.info(r.to_bytes(pipe), "unknown header features: 2, .* 77")

    def test_a_sample_of_an_exiting_task_with_a_word_too_many(self):
        r = p.Recording("ppc64")
        r.event(user_regs=3, intr_regs=15, stack=64)
        r.sample(7, 1, regs={}, intr_regs={0: 10, 1: 11, 2: 12, 3: 13})
        good = r.records.pop()
        r.records.append(good[:-40] + bytes(8) + good[-40:-8])
        self.assertEqual(self.read(r.to_bytes(), "--regs")[0]["intr_regs"],
                         {"abi": "64", "values": {"r0": "0xa", "r1": "0xb", "r2": "0xc"}})

    def test_lost_samples_are_not_counted_twice(self):
        r = p.Recording()
        r.event(read_format=p.READ_LOST)
        r.lost(5)
        r.stamped(13, r.words([100]))
        r.stamped(13, r.words([7]), time=0)
        self.assertEqual(self.info(r.to_bytes())["lost"], 107)


class BrokenTest(ReadingTest):
    def test_a_killed_recorder_leaves_every_whole_sample(self):
        data = recordings.plain().to_bytes(killed=True)
        for tail, warning in (b"", "killed"), (data[-64:-9], "killed"), (bytes(999), "999 bytes"):
            info = self.info(data + tail, warning)
            self.assertEqual((info["samples"], info["complete"]), (20, False))

    def test_a_recording_without_records_is_whole(self):
        self.assertTrue(self.info(p.Recording().to_bytes())["complete"])

    def test_every_command_takes_a_file_cut_anywhere(self):
        data = recordings.plain().to_bytes()
        commands = [["script"], ["report"], ["check"], ["info"], ["flame", "-o", "out.html"],
                    *(["export", "--format", name, "-o", "out"]
                      for name in ("folded", "pprof", "perf", "jsonl"))]
        for size in 5, 150, 300, 1000, len(data) - 1:
            self.path.write_bytes(data[:size])
            for command in commands:
                with self.subTest(size=size, command=command):
                    lines = self.unspool(*command).stderr.decode().splitlines()
                    self.assertEqual(["cut short" in line for line in lines if "warning" in line],
                                     [True], lines)

    def test_a_compressed_file_that_is_cut_or_damaged(self):
        r = recordings.plain(samples=9000)
        for compress in gzip.compress, recordings.zstd, xz:
            for pipe in False, True:
                data = compress(r.to_bytes(pipe))
                info = self.info(data[:len(data) * 3 // 4], "cut short")
                self.assertTrue(4000 < info["samples"] < 9000 and not info["complete"])
            middle = len(data) // 2
            self.assertRegex(self.refusal(data[:middle] + b"damage" + data[middle + 6:]),
                             "damaged (at|before) offset")

    def test_damage_names_its_offset_and_the_part_before_it_can_be_read(self):
        sample = recordings.plain().records[2]
        for cause, record in [("smaller than its own header", bytes(8)),
                              ("no record has type 0", b"\0" + sample[1:]),
                              ("too short", b"\x09\0\0\0\0\0\x08\0"),
                              ("past the end", b"\x09\0\0\0\0\0\xf8\xff"),
                              ("cannot be decompressed", b"\x51\0\0\0\0\0\x10\0not zstd"),
                              ("does not fit", b"\x53\0\0\0\0\0\x10\0too long")]:
            r = recordings.plain()
            offset = len(r.to_bytes(killed=True))
            r.records += [record, sample]
            self.assertRegex(self.refusal(r.to_bytes()), f"damaged at offset {offset}: .*{cause}")
            self.assertEqual(self.info(r.to_bytes()[:offset], "cut short")["samples"], 20)

    def test_a_mapped_file_that_shrinks(self):
        recordings.plain(samples=150000).write(self.path)
        with subprocess.Popen([UNSPOOL, "script", "-i", self.path], stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE, env={}) as process:
            process.stdout.read(1)  # the full pipe now holds the program back
            os.truncate(self.path, 4096)
            self.assertIn(b"shrank while it was being read", process.communicate()[1])
            self.assertEqual(process.returncode, 1)

    def test_what_a_file_is_instead(self):
        script = b"app  7 [000]  1234.567890:  1000 cpu-clock:\n\t  400100 main (/opt/app)\n"
        for data, kind in [(b"", "it is empty"), (script, "perf script"), (b"hello\n", "is text"),
                           (gzip.compress(script), "perf script"), (b"main;leaf 5\n", "folded"),
                           (UNSPOOL.read_bytes()[:4096], "an ELF file"), (bytes(4096), "zeros"),
                           (bz2.compress(script), "bzip2"), (b"\1\2\3", "unknown kind"),
                           (b'{"time":1}\n', "JSON")]:
            self.assertRegex(self.refusal(data), f"perf.data is not a perf.data recording.*{kind}")
        (self.dir / "empty").mkdir()
        self.assertIn(b"a directory", self.unspool("info", "-i", "empty", status=1).stderr)
        self.assertIn(b"gone: No such file", self.unspool("info", "-i", "gone", status=1).stderr)


class InfoTest(ReadingTest):
    def test_json(self):
        self.assertEqual(self.info(recordings.rich("ppc64", recordings.PPC_REGS).to_bytes()), {
            "schema": 1, "arch": "ppc64", "byte_order": "big", "kernel": "6.1.0", "samples": 2,
            "period_sum": 7, "dumps": 1, "lost": 9, "complete": True,
            "events": [{"name": "cycles", "samples": 1, "period_sum": 3},
                       {"name": "faults", "samples": 1, "period_sum": 4}]})

    def test_text_follows_filters_and_escapes_names(self):
        r = recordings.rich()
        r.events[1].name = "faults\x1b[2J"
        r.features[7] = r.pack("II", 8, 4)
        r.features[11] = r.pack("I", 2) + r.string("perf") + r.string("record")
        r.write(self.path)
        text = self.text("info", "--pid", 8)
        for line in ["Command +perf record", "Machine +x86_64, 4 CPUs", "Lost +9",
                     "Samples +1, from 1 thread of 1 process", r" +0 .* cycles \(.*64 bytes.*",
                     r" +1 +4 +faults\\x1b\[2J \(period 1,000, call chain\)"]:
            self.assertRegex(text, f"(?m)^{line}$")
