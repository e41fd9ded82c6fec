"""The agent's systemd unit as it is shipped, under Debian's own systemd, kernel and settings."""
import gzip
import shutil
import unittest

from guests import guest
from guests.store import START_STORE, STORE_URL, add_store
from guests.test_guests import Booted, in_guest
from record import workload
from support.program import ROOT
from support.store import otlp_samples

CONTAINER = "c0ffee00" * 8


class Service(Booted, unittest.TestCase):
    port, cpu = guest.AMD64, "max"

    @classmethod
    def fill(cls, image):
        """systemd is process 1, and the usual init one of its services."""
        image.add_packages("systemd")
        add_store(image,
                  "head -c $CONTENT_LENGTH >/tmp/body.$$; printf 'Status: 200 OK\\r\\n\\r\\n'")
        image.add_workload("plain")
        root, units = image.root, image.root / "etc/systemd/system"
        shutil.copy(guest.CACHE / "amd64/systemd/root/bin/systemctl", root / "bin")
        (root / "usr/bin/unspool").symlink_to("/bin/unspool")
        (root / "init").rename(root / "run-steps")
        (root / "init").symlink_to("lib/systemd/systemd")
        (root / "etc/machine-id").write_text("1" * 32 + "\n")
        for folder in (units, root / "var/tmp", root / "etc/default"):
            folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / "packaging/unspool-agent.service", units)
        for target in ("default", "sysinit", "basic"):
            (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n"
                                                    "Wants=steps.service\nAllowIsolate=yes\n")
        (units / "steps.service").write_text("[Unit]\nDefaultDependencies=no\n"
                                             "[Service]\nExecStart=/run-steps\n"
                                             "StandardOutput=tty\n")
        (units / "shop.service").write_text("[Service]\nType=oneshot\nDynamicUser=yes\n"
                                            "ExecStart=/bin/plain spin 500\n")

    @in_guest(f"""
        {START_STORE}
        echo 1 >/proc/sys/kernel/kptr_restrict
        cat /proc/sys/kernel/perf_event_paranoid >paranoid
        echo 'UNSPOOL_AGENT_OPTIONS=--push {STORE_URL} --interval 1s -F 199' \\
            >/etc/default/unspool-agent
        mkdir /etc/systemd/system/unspool-agent.service.d
        printf '[Service]\\nStandardOutput=file:/tmp/log\\n' \\
            >/etc/systemd/system/unspool-agent.service.d/log.conf
        trap 'cp /tmp/log /tmp/body.* .' EXIT
        systemctl start unspool-agent
        for second in $(seq 60); do ls /tmp/body.* && break; dd if=/dev/zero of=/dev/null \\
            bs=64k count=99; sleep 1; done
        grep ^Uid /proc/$(systemctl show -P MainPID unspool-agent)/status >uid
        systemctl start shop
        mkdir -m 700 /tmp/private /sys/fs/cgroup/docker-{CONTAINER}.scope
        cp /bin/plain /tmp/private/contained
        sh -c 'echo 0 >/sys/fs/cgroup/docker-{CONTAINER}.scope/cgroup.procs
            exec /tmp/private/contained spin 500'
        dd if=/dev/zero of=/dev/null bs=64k count=1500
        systemctl stop unspool-agent
        systemctl show -P Result unspool-agent >result
    """)
    def test_it_profiles_the_machine_with_only_its_capabilities(self):
        self.assertEqual((self.read("paranoid"), self.read("result")), ("3\n", "success\n"))
        self.assertNotEqual(self.read("uid").split()[1], "0")
        samples = [sample for path in self.dir.glob("body.*")
                   for sample in otlp_samples(gzip.decompress(path.read_bytes()))]
        self.assertIn(f"took {sum(sample.count for sample in samples):,} samples", self.read("log"))
        hot = [sample for sample in samples if sample.stack[-1] in ("leaf", "after_call")]
        for sample in hot:
            path = [name for name in sample.stack[::-1] if name in workload.CALLERS]
            self.assertTrue(workload.is_true_path(path), sample.stack)
        keys = ("process.executable.name", "service.name", "systemd.unit.name", "container.id")
        # The last samples of a process may open an interval after it has exited.
        unknown = {(name, name, None, None) for name in ("plain", "contained")}
        self.assertEqual({tuple(map(sample.labels.get, keys)) for sample in hot} - unknown,
                         {("plain", "shop", "shop.service", None),
                          ("contained", CONTAINER[:12], None, CONTAINER)})
        self.assertTrue(any("read_zero" in sample.stack for sample in samples))
