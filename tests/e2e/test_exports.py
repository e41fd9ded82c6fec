"""Perfetto, OTLP and pprof, read back. The Firefox Profiler is tested in current/."""
import ast
import gzip
from collections import Counter, defaultdict

from e2e.test_views import ViewsTest
from support import store
from support.program import ROOT
from support.shop import MILLISECOND, USUAL

CLOCK_DATA, NOON = 29, 1_800_014_400 * 10**9


def messages(text):
    """protoc's text, as the list of values of each field."""
    path = [defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        name, _, value = line.partition(" ")
        assert not name[0].isdigit(), f"the schema has no such field: {line}"
        if line == "}":
            path.pop()
        elif value == "{":
            path[-1][name].append(defaultdict(list))
            path.append(path[-1][name][-1])
        else:
            path[-1][name[:-1]].append(value if value[0].isupper() else ast.literal_eval(value))
    return path[0]


class Perfetto(ViewsTest):
    def trace(self, name="out.pftrace"):
        """Its samples and events, with what they refer to, which earlier packets must define."""
        self.need("protoc")
        self.view("export", "-o", name)
        data = (self.dir / name).read_bytes()
        result = self.command("protoc", "--decode=Trace", "-I", ROOT / "tests/support",
                              "perfetto.proto",
                              input=gzip.decompress(data) if name.endswith(".gz") else data)
        self.assertEqual(result.stderr, b"")
        packets = messages(result.stdout.decode())["packet"]
        self.assertEqual(packets[0]["sequence_flags"], [1])
        known, self.threads, tracks = {}, {}, {}
        for packet in packets:
            for interned in packet["interned_data"]:
                for table, entries in interned.items():
                    for entry in entries:
                        self.assertNotIn((table, entry["iid"][0]), {*known, (table, 0)})
                        known[table, entry["iid"][0]] = entry
            for track in packet["track_descriptor"]:
                for thread in track["thread"]:
                    tracks[track["uuid"][0]] = thread["tid"][0]
                    self.threads[thread["pid"][0], thread["tid"][0]] = thread["thread_name"][0]
            for item in packet["perf_sample"] + packet["track_event"]:
                frames = [known["frames", number] for stack in item["callstack_iid"]
                          for number in known["callstacks", stack]["frame_ids"]]
                for frame in frames:
                    path, = known["mappings", frame["mapping_id"][0]]["path_string_ids"]
                    self.assertIn(("mapping_paths", path), known)
                yield (packet["timestamp"][0], (item["tid"] or [tracks[item["track_uuid"][0]]])[0],
                       tuple(known["function_names", frame["function_name_id"][0]]["str"][0]
                             for frame in frames), *item["type"])

    def test_every_sample_has_its_time_thread_and_stack(self):
        self.save(self.add(self.add(self.begin(pids=(7, 20)), USUAL), {"main draw": 3}, pid=20))
        samples = list(self.trace("out.pftrace.gz"))
        self.assertEqual(self.threads, {(7, 7): "shop", (20, 20): "shop"})
        self.assertEqual([sample[:2] for sample in samples],
                         [(sample["time"], sample["tid"]) for sample in self.samples()])
        self.assertEqual(Counter(("shop", *sample[2]) for sample in samples),
                         {stack: weight // MILLISECOND for stack, weight in self.folded().items()})

    def test_a_wait_is_a_slice(self):
        recording = self.begin(name="offcpu-time", config=3, period=1)
        end = 9000 * MILLISECOND
        self.save(self.add(recording, {"main draw": 1}, period=250 * MILLISECOND, time=end))
        stack, = self.folded()
        self.assertEqual(list(self.trace()),
                         [(end - 250 * MILLISECOND, 7, stack[1:], "TYPE_SLICE_BEGIN"),
                          (end, 7, (), "TYPE_SLICE_END")])


class Dated(ViewsTest):
    def setUp(self):
        super().setUp()
        self.recording = self.begin()
        self.recording.features[CLOCK_DATA] = self.recording.pack(
            "IIQQ", 1, 1, NOON, self.recording.time)

    def test_otlp_has_the_stacks_of_folded_with_what_was_lost(self):
        self.add(self.recording, USUAL).lost(40)
        self.save(self.recording)
        self.view("export", "-o", "out.otlp")
        stacks = Counter()
        for sample in store.otlp_samples((self.dir / "out.otlp").read_bytes()):
            stacks[(sample.labels["thread.name"], *sample.stack)] += sample.nanoseconds
            self.assertAlmostEqual(sample.start, NOON, delta=2 * MILLISECOND)
        self.assertEqual(stacks, self.folded())
        self.assertEqual(stacks["shop", "[lost samples]"], 40 * MILLISECOND)

    def test_otlp_says_that_a_recording_is_cut(self):
        self.save(self.add(self.recording, USUAL))
        data = (self.dir / "perf.data").read_bytes()
        (self.dir / "perf.data").write_bytes(data[:len(data) // 2])
        body = self.unspool("export", "--format", "otlp").stdout
        notes = {sample.labels["unspool.incomplete"] for sample in store.otlp_samples(body)}
        self.assertEqual(notes, {"the recording is cut short"})

    def test_pprof_names_the_program_first_and_has_its_time_and_every_event(self):
        faults = self.recording.event("page-faults", config=2, period=1)
        self.add(self.recording, {"main draw kernel:sys_write": 500, "main jit:shader": 450})
        self.save(self.add(self.add(self.recording, {"main": 7}, event=faults), {"main": 50}))
        top = self.pprof("-top")
        self.assertRegex(top, r"File: shop\n(.*\n)*Type: cpu-clock\nTime: .*2027.*\n"
                              r"Duration: 1.01s, Total samples = 1(s|000ms)")
        self.assertIn("of 7 total", self.pprof("-top", "-sample_index=page-faults"))
