"""A tracepoint's fields and a fault's address: printed, and as a key, a filter or a weight."""
import re

from e2e import test_script
from support import perfdata as p
from support import recordings
from support.program import ProgramTest, UNSPOOL
from support.shop import KERNEL_BASE, ShopTest

TRACEPOINT, ID, TRACING_DATA = 2, 77, 1
FIELDS = """\
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:int fd;\toffset:4;\tsize:4;\tsigned:1;
\tfield:size_t count;\toffset:8;\tsize:8;\tsigned:0;
\tfield:const void * site;\toffset:16;\tsize:8;\tsigned:0;
\tfield:u16 pair[2];\toffset:24;\tsize:4;\tsigned:0;
\tfield:__data_loc char[] path;\toffset:28;\tsize:4;\tsigned:0;
"""
WORDING = '"%s gets %lu at %pS by %d", __get_str(path), REC->count, REC->site, REC->fd'


def writes(r, wording=WORDING):
    """Describes the first event of `r`, and returns a maker of its data."""
    r.features[TRACING_DATA] = recordings.tracing_data(r, "io", "write", ID, FIELDS, wording)

    def data(fd, count, path=b"log"):
        return r.pack("H2xiQQHHI", ID, fd, count, KERNEL_BASE + 256 + 5, 1, 2,
                      len(path) + 1 << 16 | 32) + path + b"\0"
    return data


EVENT = {"name": "io:write", "fields": p.BASIC | p.CALLCHAIN | p.RAW, "type": TRACEPOINT,
         "config": ID, "period": 1}


class Fields(ShopTest):
    def record_writes(self, wording=WORDING):
        recording = self.begin(**EVENT)
        data = writes(recording, wording)
        self.add(recording, {"main parse kernel:sys_write": 30}, raw=data(1, 10))
        self.add(recording, {"main draw kernel:sys_write": 2}, raw=data(-3, 4000, b"a\x1b[2J.png"))
        self.save(recording)

    def printed(self, *flags):
        return sorted(set(self.view("script", "-F", "trace", *flags).splitlines()))

    def test_script_words_them_as_the_format_does(self):
        self.record_writes()
        self.assertEqual(self.printed(), [r"a\x1b[2J.png gets 4000 at sys_write+0x5 by -3",
                                          "log gets 10 at sys_write+0x5 by 1"])
        self.assertRegex(self.view("script"), r"io:write: log gets 10 .* by 1\n\t.* sys_write")
        self.assertNotIn("gets", self.view("script", "-F", "-trace"))

    def test_jsonl_has_them_by_name(self):
        self.record_writes()
        self.assertEqual(self.samples()[-1]["fields"], {
            "fd": -3, "count": 4000, "site": hex(KERNEL_BASE + 261), "pair": [1, 2],
            "path": "a\x1b[2J.png"})

    def test_bytes_by_stack(self):
        self.record_writes()
        self.assertEqual(self.view("export", "--format", "folded", "--weight", "count").split(),
                         ["shop;main;parse;sys_write", "300", "shop;main;draw;sys_write", "8000"])
        self.assertEqual([row[:3] + row[-1:] for row in self.table("report", "--sort", "fd")],
                         [["93.75%", "30", "30", "1"], ["6.25%", "2", "2", "-3"]])
        self.assertEqual(self.table("report", "--sort", "fd", "--weight", "count")[0][-1], "-3")

    def test_filters(self):
        self.record_writes()
        for test, count in (("fd < 0", 2), ("fd == 1 && count > 10", 0), ('path ~ "*.png"', 2),
                            ("count >= 4000 || path == log", 32), ("count & 2", 30)):
            self.assertEqual(len(self.samples("--filter", test)), count, test)

    def test_mistakes_name_the_cause_and_the_way_out(self):
        self.record_writes()
        for flags, message in ((["--weight", "size"], "io:write has fd, count, site, pair, path"),
                               (["--sort", "size"], "io:write has fd, count"),
                               (["--weight", "path"], "number"),
                               (["--filter", "fd ~ x"], "is a number"),
                               (["--filter", "fd"], "as in 'fd == 1")):
            self.assertIn(message, self.unspool("report", *flags, status=2).stderr.decode())

    def test_a_format_that_the_library_does_not_know_gives_plain_fields(self):
        self.record_writes('"%s", __print_the_future(REC->fd)')
        self.assertIn("fd=1 count=10 site=0xffffffff81000105 pair=1 2 path=log", self.printed())

    def test_a_missing_library_is_named(self):
        self.record_writes()
        (self.dir / "libtraceevent.so.1").write_text("")
        result = self.unspool("script", env={"LD_LIBRARY_PATH": str(self.dir)})
        self.assertEqual(result.stderr.count(b"install libtraceevent"), 1)
        self.assertIn(b"io:write: fd=1 count=10", result.stdout)

    def test_a_format_that_breaks_the_library_is_an_error(self):
        self.record_writes('"%s", __print_hex(REC->pair, REC->count * 1000)')
        self.assertIn(b"perf.data: libtraceevent fails on the format or data of io:write; leave",
                      self.unspool("script", status=1).stderr)
        self.unspool("script", "-F", "-trace")

    def test_addresses_of_page_faults(self):
        recording = self.begin(name="page-faults", fields=p.BASIC | p.CALLCHAIN | p.ADDR, config=2,
                               period=1)
        for address, count in (0x7010, 3), (0x7020, 2), (0x9000, 4):
            self.add(recording, {"main parse": count}, address=address)
        self.save(recording)
        self.assertEqual(self.samples()[0]["addr"], "0x7010")
        self.assertEqual([row[2:] for row in self.table("report", "--sort", "page")],
                         [["5", "0x7000"], ["4", "0x9000"]])
        self.assertEqual(len(self.samples("--filter", "addr > 0x7010")), 6)


class OtherMachines(ProgramTest):
    def test_big_endian_and_cut_data(self):
        r = p.Recording("s390x")
        r.event(**EVENT)
        data = writes(r)(-3, 4000)
        r.sample(7, 0x100, raw=data)
        r.sample(7, 0x100, raw=data[:12])
        r.write(self.dir / "perf.data")
        self.assertEqual(self.text("script", "-F", "trace").splitlines(), [
            "log gets 4000 at 0xffffffff81000105 by -3", "fd=-3 count=- site=- pair=- path=-"])
        self.assertEqual([sample["fields"]["count"] for sample in self.samples()], [4000, None])


class LikePerf(test_script.PerfTest):
    def test_this_kernels_tracepoints_as_either_recorder_takes_them(self):
        self.need("perf", "unshare")
        self.need_tracefs()
        events = ("syscalls:sys_enter_close,syscalls:sys_exit_write,raw_syscalls:sys_enter,"
                  "sched:sched_process_exec,kmem:kfree")
        for recorder in "perf", UNSPOOL:
            self.command(*self.with_tracefs, recorder, "record", "-q", "-e", events, "-o",
                         "perf.data", "--", "/bin/sh", "-c", "exec /bin/echo hello")
            theirs, ours = self.both("-F", "comm,tid,time,event,trace")
            self.assertRegex(ours, r"sys_exit_write: 0x6\n")
            self.assertRegex(ours, r"kfree: call_site=\w")
            # Either may pick any of a function's aliases.
            self.assertEqual(*(re.sub(r"call_site=[\w.]+\+", "", text).splitlines()
                               for text in (theirs, ours)))
