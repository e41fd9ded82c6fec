"""The agent against real consumers: OpenTelemetry's Collector, Google's pprof, and protoc with
today's schema. All listen on loopback."""
import collections
import functools
import json
import os
import re
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

from e2e import test_agent
from e2e.test_agent import taken
from record import workload
from support.program import BUILD, ROOT, UNSPOOL
from support.testing import testing_root

CONFIG = """
receivers:
  otlp: {protocols: {http: {endpoint: "127.0.0.1:%d"}}}
exporters:
  stacks: {path: stacks.jsonl}
service:
  telemetry: {metrics: {level: none}}
  pipelines:
    profiles: {receivers: [otlp], exporters: [stacks]}
"""


@functools.cache
def consumers():
    return Path(subprocess.run([ROOT / "tests/collector/build"], check=True, text=True,
                               stdout=subprocess.PIPE).stdout.strip())


def names(sample):
    return [frame["function"] for frame in sample["frames"]]


def total(samples):
    return sum(sum(sample["values"]) for sample in samples)


class CollectorTest(test_agent.AgentTest):
    def setUp(self):
        super().setUp()
        self.need_sampling()
        # Bound without listening, so that the port stays ours while the Collector is down.
        self.reserved = socket.socket()
        self.addCleanup(self.reserved.close)
        self.reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reserved.bind(("127.0.0.1", 0))
        self.port = self.reserved.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def await_collector(self):
        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0
        self.await_condition(listens)

    def start_collector(self):
        (self.dir / "collector.yaml").write_text(CONFIG % self.port)
        collector = self.start(consumers() / "collector", "--config", "collector.yaml",
                               "--feature-gates=service.profilesSupport", stderr=subprocess.DEVNULL)
        self.await_collector()
        return collector

    def arrived(self):
        text = (self.dir / "stacks.jsonl").read_text()
        return [json.loads(line) for line in text[:text.rfind("\n") + 1].splitlines()]


class Consumers(CollectorTest):
    def test_the_collector_gets_every_stack_with_its_labels(self):
        self.start_collector()
        summary = self.agent(self.url, "--protocol", "otlp-1.9", "--interval", "100ms", "--label",
                             "region=north", self.plain, "family", 100)
        samples = self.arrived()
        self.assertEqual(total(samples), taken(summary))
        hot = [sample for sample in samples if names(sample)[0] in ("leaf", "after_call")]
        self.assertGreater(total(hot), 0.8 * total(samples))
        for sample in hot:
            self.assertTrue(workload.is_true_path([name for name in names(sample)
                                                   if name in workload.CALLERS]), sample)
            self.assertEqual((sample["frames"][0]["file"], sample["frames"][0]["binary"],
                              sample["type"], sample["period"], sample["labels"]["region"]),
                             (str(workload.SOURCE), str(self.plain), "samples/count", 1001001,
                              "north"))

    def test_an_export_arrives_as_its_folded_stacks(self):
        self.start_collector()
        self.record(*test_agent.FAST, self.plain, "family", 60)
        body = self.unspool("export", "--format", "otlp-1.9").stdout
        request = urllib.request.Request(self.url + "/v1development/profiles", body,
                                         {"Content-Type": "application/x-protobuf"})
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
        stacks = collections.Counter()
        for sample in self.arrived():
            stack = ";".join([sample["labels"]["thread.name"], *names(sample)[::-1]])
            stacks[stack] += sum(sample["values"]) * sample["period"]
        self.assertEqual(sorted(f"{stack} {weight}" for stack, weight in stacks.items()),
                         sorted(self.text("export", "--format", "folded").splitlines()))

    def test_the_current_version_fits_the_current_schema(self):
        self.need("protoc")
        store = self.store()
        summary = self.agent(store.url, *self.spin())
        schemas = testing_root("opentelemetry-proto") / "usr/include"
        text = self.command("protoc", "-I", schemas, "--decode=opentelemetry.proto.collector."
                            "profiles.v1development.ExportProfilesServiceRequest",
                            "opentelemetry/proto/collector/profiles/v1development/"
                            "profiles_service.proto", input=store.requests[0].body).stdout.decode()
        self.assertNotRegex(text, r"(?m)^ *\d+[: ]", "a field that the schema lacks")
        self.assertEqual(sum(map(int, re.findall(r" values: (\d+)", text))), taken(summary))
        self.assertIn('string_table: "after_call"', text)

    def test_pprof_reads_what_pyroscope_is_sent(self):
        store = self.store()
        summary = self.agent(store.url, "--protocol", "pyroscope", *self.spin(100))
        (self.dir / "body").write_bytes(store.requests[0].body)
        text = self.command(consumers() / "pprof", "-symbolize=none", "-sample_index=samples",
                            "-traces", "body").stdout.decode()
        self.assertIn(f"Total samples = {taken(summary)}", text)
        self.assertRegex(text,
                         r"process_executable_name: +plain\n +\d+ +leaf\s+middle\s+outer\s+main")

    def test_the_recipe(self):
        (self.dir / "bin").mkdir()
        (self.dir / "bin/otelcol").symlink_to(consumers() / "collector")
        recipe = (ROOT / "docs/recipes/collector.md").read_text()
        start, send = re.findall(r"```sh\n(.*?)```", recipe, re.S)
        env = {"PATH": f"{self.dir}/bin:{BUILD}:{os.environ['PATH']}", "PORT": str(self.port),
               "PID": str(self.start_threads().pid)}
        self.command("sh", "-ec", f"exec >/dev/null\n{start}", env=env)
        try:
            self.await_collector()
            self.assertIn(b"region: Str(north)", self.command("sh", "-ec", send, env=env).stdout)
        except BaseException:
            os.kill(int((self.dir / "collector.pid").read_text()), signal.SIGKILL)
            raise


class Fleet(CollectorTest):
    def test_twenty_agents_and_a_collector_that_is_restarted(self):
        """Each page fault is a sample, so the true count of one stack is known exactly."""
        collector = self.start_collector()
        agents = [self.start(UNSPOOL, "agent", "--push", self.url, "--protocol", "otlp-1.9", "-e",
                             "page-faults:u", "-c", 1, "--call-graph", "dwarf,4096", "-m", "4M",
                             "--interval", "100ms", "--spool", f"spool-{number}", "--label",
                             f"host.name={number}", "sh", "-c",
                             f"while read n; do {self.plain} faults $n; done",
                             stdin=subprocess.PIPE, stderr=subprocess.PIPE)
                  for number in range(20)]

        def work():
            for number, agent in enumerate(agents):
                agent.stdin.write(f"{100 + number}\n".encode())
                agent.stdin.flush()

        def touches(samples):
            counts = collections.Counter()
            for sample in samples:
                if names(sample)[:2] == ["touch_pages", "main"]:
                    counts[int(sample["labels"]["host.name"])] += sum(sample["values"])
            return counts

        work()
        self.await_condition(lambda: touches(self.arrived()) == {n: 100 + n for n in range(20)})
        collector.terminate()
        collector.wait()
        work()
        self.await_condition(lambda: all(os.listdir(self.dir / f"spool-{n}") for n in range(20)))
        self.start_collector()
        work()
        summaries = [agent.communicate()[1].decode() for agent in agents]
        self.assertEqual([agent.returncode for agent in agents], [0] * 20, summaries)
        samples = self.arrived()
        self.assertEqual(touches(samples), {n: 3 * (100 + n) for n in range(20)})
        self.assertEqual([total(s for s in samples if s["labels"]["host.name"] == str(number))
                          for number in range(20)], [taken(summary) for summary in summaries])
