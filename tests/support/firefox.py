"""Drives headless Firefox through Marionette, on a loopback port of its own choosing."""
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from support.tab import PATIENCE, Tab

PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True,
               "network.captive-portal-service.enabled": False,
               "network.connectivity-service.enabled": False,
               "datareporting.policy.dataSubmissionEnabled": False,
               "toolkit.telemetry.enabled": False, "fission.autostart": False,
               "dom.ipc.processPrelaunch.enabled": False}
KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c",
        "End": "\ue010", "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014",
        "ArrowDown": "\ue015"}


class Firefox(Tab):
    """One tab. `problems` gathers its exceptions once it has loaded."""

    PROGRAM = "firefox-esr"

    def __init__(self):
        self.home = Path(tempfile.mkdtemp(prefix="unspool-browser-"))
        (self.home / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        self.process = subprocess.Popen(
            [self.PROGRAM, "--headless", "--marionette", "--no-remote", "--profile", self.home],
            env={"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home)},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
        self.count, self.problems, self.stream = 0, [], None
        try:
            self.connect()
        except BaseException:
            self.close()
            raise

    def connect(self):
        announcement, deadline = self.home / "MarionetteActivePort", time.monotonic() + 2 * PATIENCE
        while not (announcement.exists() and announcement.read_text()):
            if time.monotonic() > deadline or self.process.poll() is not None:
                raise RuntimeError("Firefox did not start")
            time.sleep(0.1)
        address = ("127.0.0.1", int(announcement.read_text()))
        with socket.create_connection(address, timeout=2 * PATIENCE) as connection:
            self.stream = connection.makefile("rwb")
        self.receive()
        self.call("NewSession")

    def close(self):
        if self.stream:
            self.stream.close()
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        shutil.rmtree(self.home, ignore_errors=True)

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **parameters):
        self.count += 1
        request = json.dumps([0, self.count, "WebDriver:" + command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(request), request))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            raise AssertionError(f"{command} {parameters}: {error['message']}")
        return result

    def open(self, path, fragment="", size=(1000, 700)):
        self.call("Navigate", url="about:blank")
        across, down = self.script("[outerWidth - innerWidth, outerHeight - innerHeight]")
        self.call("SetWindowRect", width=size[0] + across, height=size[1] + down)
        self.call("Navigate", url=Path(path).resolve().as_uri() + fragment)
        self.script("void addEventListener('error', (it) => (window.failure = it.message))")
        self.next_frame()

    def script(self, expression):
        return self.call("ExecuteScript", script=f"return ({expression})", args=[])["value"]

    def evaluate(self, expression):
        value, failure = self.script(f"Promise.all([{expression}, window.failure])")
        self.problems += [failure] if failure else []
        return value

    def mouse(self, action, point, held=False):
        step = {"Moved": {"type": "pointerMove", "x": round(point["x"]), "y": round(point["y"])},
                "Pressed": {"type": "pointerDown", "button": 0},
                "Released": {"type": "pointerUp", "button": 0}}[action]
        self.call("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": [step]}])

    def press(self, *keys):
        steps = [{"type": action, "value": KEYS.get(key, key)}
                 for key in keys for action in ("keyDown", "keyUp")]
        self.call("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": steps}])
