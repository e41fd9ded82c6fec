"""`unspool agent` and `export --format otlp`, against a stand-in for a store on loopback.
current/test_collector.py has the real Collector and Google's pprof."""
import os
import re
import shutil
import signal
import ssl
import subprocess
import threading
import time

from e2e import test_record
from record import workload
from support.program import UNSPOOL
from support.store import Store, fields, otlp_samples, varints

FAST = ("-e", "cpu-clock:u", "-F", 999)
TOKEN = "Bearer s3cr3t"


def taken(summary):
    return int(re.search(r"took ([\d,]+) samples", summary)[1].replace(",", ""))


def total(samples):
    return sum(sample.count for sample in samples)


class AgentTest(test_record.RecordTest):
    def store(self, *arguments, **options):
        store = Store(*arguments, **options)
        self.addCleanup(store.stop)
        return store

    def agent(self, url, *arguments, **options):
        self.need_sampling()
        return self.unspool("agent", "--push", url, *FAST, *arguments, **options).stderr.decode()

    def spin(self, milliseconds=40):
        return self.plain, "spin", milliseconds

    def assert_true_stacks(self, samples):
        hot = [sample for sample in samples if sample.stack[-1] in ("leaf", "after_call")]
        self.assertGreater(total(hot), 20)
        for sample in hot:
            path = [name for name in sample.stack[::-1] if name in workload.CALLERS]
            self.assertTrue(workload.is_true_path(path), sample.stack)
            above = "".join(workload.SOURCE.read_text().splitlines()[:sample.lines[-1]])
            self.assertEqual(re.findall(r"FUNCTION \w+ (\w+)", above)[-1], sample.stack[-1])


class Content(AgentTest):
    def test_every_sample_arrives_once_with_its_names_lines_and_labels(self):
        store, before = self.store(), time.time_ns()
        summary = self.agent(store.url, "--interval", "50ms", "--label", "region=north", "--label",
                             "service.name=shop", self.plain, "family", 60)
        samples = store.samples()
        self.assertEqual(total(samples), taken(summary))
        self.assert_true_stacks(samples)
        self.assertGreater(len({sample.start for sample in samples}), 1)
        self.assertTrue(all(before < sample.start < time.time_ns() for sample in samples))
        self.assertEqual({sample.nanoseconds // sample.count for sample in samples}, {1001001})
        names = ("region", "service.name", "host.name", "process.executable.name", "thread.name")
        self.assertEqual({tuple(map(sample.labels.get, names)) for sample in samples
                          if sample.stack[-1] == "leaf"},
                         {("north", "shop", os.uname().nodename, "plain", thread)
                          for thread in ("plain", "first", "second")})
        self.assertEqual(len({sample.labels["process.pid"] for sample in samples}), 2)
        for request in store.requests:
            self.assertEqual((request.path, request.headers["Content-Type"]),
                             ("/v1development/profiles", "application/x-protobuf"))
            self.assertNotIn(workload.SECRET, request.body)
        self.assertEqual([path for path in self.dir.rglob("*") if path.is_file()], [])

    def test_an_interpreters_frames_arrive_with_their_names_and_lines(self):
        self.need("node")
        (self.dir / "shop.js").write_text(
            "function serve() { let sum = 0; for (let i = 0; i < 1e6; i++) sum += i % 7; }\n"
            "function main() { while (process.cpuUsage().user < 5e5)\n serve(); }\nmain();\n")
        store = self.store()
        self.agent(store.url, "--interval", "100ms", "node", "--no-opt", "shop.js")
        served = [s for s in store.samples() if s.stack[-2:] == ("main", "serve")]
        self.assertGreater(total(s for s in served if s.lines[-2:] == (3, 1)), 20)
        self.assertIn(b"v8js", b"".join(request.body for request in store.requests))

    def test_a_name_does_not_depend_on_what_else_ran_in_the_interval(self):
        for name in ("one", "two"):
            (self.dir / f"{name}.c").write_text(
                "static void work(void) { for (volatile int i = 0; i < 30000000; i++); }\n"
                f"void {name}(void) {{ work(); }}\n")
        (self.dir / "main.c").write_text("void one(void), two(void); int main() { one(); two(); }")
        self.command("cc", "-g", "one.c", "two.c", "main.c", "-o", "app")
        store = self.store()
        self.agent(store.url, "./app")
        self.assertLessEqual({("one", "work"), ("two", "work")},
                             {sample.stack[-2:] for sample in store.samples()})

    def test_a_long_name_is_not_cut_as_the_kernel_cuts_it(self):
        store, name = self.store(), "a-service-with-a-long-name"
        shutil.copy(self.plain, self.dir / name)
        process = self.start(self.dir / name, "threads", 60000, stdout=subprocess.PIPE)
        process.stdout.readline()
        self.agent(store.url, "-p", process.pid, "--duration", 0.3)
        self.assertEqual({sample.labels["process.executable.name"] for sample in store.samples()},
                         {name})

    def test_the_older_numbering_and_a_path_of_ones_own(self):
        store = self.store()
        summary = self.agent(store.url + "/here?a=b", "--protocol", "otlp-1.9", *self.spin())
        self.assertEqual(total(store.samples(3, 2)), taken(summary))
        self.assertEqual((store.requests[0].path, store.requests[0].query), ("/here", {"a": "b"}))

    def test_a_large_interval_is_split(self):
        store = self.store()
        summary = self.agent(store.url, "--max-request-size", 1000, self.plain, "family", 40)
        self.assertGreater(len(store.requests), 1)
        for request in store.requests:
            self.assertTrue(len(request.body) <= 1000 or len([*otlp_samples(request.body)]) == 1)
        self.assertEqual(total(store.samples()), taken(summary))
        self.assert_true_stacks(store.samples())

    def test_pyroscope(self):
        store, before = self.store(), int(time.time())
        summary = self.agent(store.url, "--protocol", "pyroscope", "--label", "team.name=a,b}&c",
                             "--label", "service.name=my shop", *self.spin())
        [request] = store.requests
        self.assertEqual((request.path, request.query["format"]), ("/ingest", "pprof"))
        self.assertRegex(request.query["name"], r"^my_shop\{host_name=[^{}]*,team_name=a_b__c,"
                         r"service_name=my shop\}$")
        self.assertTrue(before <= int(request.query["from"]) < int(request.query["until"]))
        profile = fields(request.body)
        types = [profile[6][fields(kind)[part][0]] for kind in profile[1] for part in (1, 2)]
        self.assertEqual(types, [b"samples", b"count", b"cpu", b"nanoseconds"])
        self.assertEqual(sum(next(varints(fields(sample)[2][0])) for sample in profile[2]),
                         taken(summary))

    def test_lost_samples_are_sent_as_such(self):
        store = self.store()
        summary = self.agent(store.url, "--call-graph", "dwarf,16384", "-m", "64K", "sh", "-c",
                             f"kill -STOP $PPID; {self.plain} spin 100; kill -CONT $PPID")
        self.assertGreater(total(s for s in store.samples() if s.stack == ("[lost samples]",)), 50)
        self.assertEqual(total(store.samples()), taken(summary))


class Delivery(AgentTest):
    def test_a_busy_store_gets_the_time_that_it_asks_for_and_loses_nothing(self):
        answers = iter([(503, {}, b""), (429, {"Retry-After": 1}, b"")])
        store = self.store(lambda: next(answers, (200, {}, b"")))
        recorder = self.start(UNSPOOL, "agent", "--push", store.url, *FAST, "--interval", "100ms",
                              "sh", "-c", f"{self.plain} spin 60; read line",
                              stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        self.await_condition(lambda: len(store.requests) > 2)
        summary = recorder.communicate(b"\n")[1].decode()
        self.assertEqual(recorder.returncode, 0, summary)
        self.assertEqual(len({request.body for request in store.requests[:3]}), 1)
        self.assertGreaterEqual(store.requests[2].time - store.requests[1].time, 1)
        self.assertEqual(total(store.samples()), taken(summary))

    def test_a_restart_resumes_from_the_spool(self):
        store = self.store(lambda: (503, {}, b""))
        first = self.agent(store.url, *self.spin())
        self.assertIn(f"{taken(first)} samples wait in {self.dir}/.local/state/unspool", first)
        [waiting] = self.dir.glob(".local/state/unspool/*/*")
        self.assertEqual(waiting.stat().st_mode & 0o777, 0o600)
        other = self.store()
        self.assertEqual(taken(self.agent(other.url, *self.spin())), total(other.samples()))
        store.answer = lambda: (200, {}, b"")
        second = self.agent(store.url, *self.spin())
        self.assertEqual(total(store.samples()), taken(first) + taken(second))
        self.assertFalse(waiting.exists())

    def test_a_full_spool_drops_the_oldest_and_counts_them(self):
        store = self.store(lambda: (503, {}, b""))
        (self.dir / "spool").mkdir()
        (self.dir / "spool/notes").write_text("not ours")
        summary = self.agent(store.url, "--spool", "spool", "--spool-size", "3K", "--interval",
                             "20ms", *self.spin(300), status=1)
        files = list(self.dir.glob("spool/*.otlp"))
        self.assertLessEqual(sum(path.stat().st_size for path in files), 3072)
        kept = sum(int(path.name.split(".")[1]) for path in files)
        self.assertGreater(kept, 0)
        self.assertIn(f"{taken(summary) - kept} samples were dropped", summary)
        self.assertTrue((self.dir / "spool/notes").exists())

    def test_a_refusal_is_final_and_a_failure(self):
        store = self.store(lambda: (400, {}, b""))
        summary = self.agent(store.url, *self.spin(), status=1)
        self.assertEqual(len(store.requests), 1)
        self.assertIn("--protocol otlp-1.9", summary)
        self.assertIn(f"{taken(summary)} samples were dropped", summary)
        store.answer = lambda: (200, {}, b"\x0a\x02\x08\x01")
        self.assertIn("refused part of 1", self.agent(store.url, *self.spin(), status=1))

    def test_a_store_that_never_answers_holds_up_neither_sampling_nor_the_end(self):
        released = threading.Event()
        store = self.store(lambda: released.wait() and (503, {}, b""))
        self.addCleanup(released.set)
        recorder = self.start(UNSPOOL, "agent", "--push", store.url, *FAST, "--interval", "20ms",
                              "--spool", "spool", "sh", "-c", f"{self.plain} spin 200; exec cat",
                              stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        self.await_condition(lambda: len(list(self.dir.glob("spool/*"))) > 5)
        recorder.send_signal(signal.SIGTERM)
        self.assertEqual(recorder.wait(50), 0)
        summary = recorder.stderr.read().decode()
        self.assertIn(f"{taken(summary)} samples wait", summary)


class Secrets(AgentTest):
    def test_credentials_reach_the_store_and_nothing_else(self):
        store = self.store(lambda: (401, {}, TOKEN.encode()))
        (self.dir / "headers").write_bytes(f"\ufeff# ours\r\nAuthorization: {TOKEN}\r\n".encode())
        result = self.unspool("agent", "--push", store.url + "?key=s3cr3t", "--headers", "headers",
                              *FAST, "sh", "-c", f"env; {self.plain} spin 20", status=1,
                              env={"OTEL_EXPORTER_OTLP_HEADERS": "a=s3cr3t%2C, X-Tenant = b"})
        self.assertEqual([store.requests[0].headers[name] for name in ("Authorization", "a",
                                                                       "X-Tenant")],
                         [TOKEN, "s3cr3t,", "b"])
        self.assertIn(b"answers 401", result.stderr)
        self.assertNotIn(b"s3cr3t", result.stdout + result.stderr)

    def test_headers_whose_lines_end_in_carriage_returns(self):
        store = self.store()
        (self.dir / "headers").write_bytes(b"# ours\ra: b\rc: d\r")
        self.agent(store.url, "--headers", "headers", *self.spin())
        self.assertEqual([store.requests[0].headers[name] for name in "ac"], ["b", "d"])

    def test_a_redirect_is_not_followed(self):
        elsewhere = self.store()
        store = self.store(lambda: (307, {"Location": elsewhere.url}, b""))
        self.assertIn("answers 307", self.agent(store.url, *self.spin(), status=1))
        self.assertEqual(elsewhere.requests, [])

    def test_certificates_are_verified(self):
        self.need("openssl")
        self.command("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "key",
                     "-out", "certificate", "-subj", "/CN=store", "-addext",
                     "subjectAltName=IP:127.0.0.1")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.dir / "certificate", self.dir / "key")
        store = self.store(tls=tls)
        first = self.agent(store.url, *self.spin())
        self.assertIn("certificate", first)
        self.assertEqual(store.requests, [])
        second = self.agent(store.url, "--ca-file", "certificate", *self.spin())
        self.assertEqual(total(store.samples()), taken(first) + taken(second))

    def test_mistakes_are_named_and_run_nothing(self):
        store = self.store()
        (self.dir / "headers").write_text(f"Authorization {TOKEN}\n")
        for arguments, status, message in (
                ([], 2, "--push URL"),
                (["--push", f"file://{self.dir}/out"], 2, "http:// or https://"),
                (["--push", store.url.replace("//", "//me:s3cr3t@")], 2, "--headers"),
                (["--push", store.url, "--headers", "headers"], 1, "headers: line 1 is not"),
                (["--push", store.url, "--ca-file", "none"], 1, "cannot read none"),
                (["--push", store.url, "--spool", "headers"], 1, "Not a directory"),
                (["--push", store.url, "--protocol", "grpc"], 2, "--protocol takes"),
                (["--push", store.url, "--label", "region"], 2, "KEY=VALUE"),
                (["--push", store.url, "--interval", "0"], 2, "--interval takes")):
            with self.subTest(arguments):
                result = self.unspool("agent", *arguments, "touch", "ran", status=status)
                self.assertIn(message, result.stderr.decode())
                self.assertNotIn(b"s3cr3t", result.stderr)
        self.assertEqual((store.requests, os.listdir(self.dir)), ([], ["headers"]))
