"""Drives headless Chromium through its DevTools pipe."""
import base64
import fcntl
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.tab import PATIENCE, Tab

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--remote-debugging-pipe"]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "ArrowLeft": 37,
             "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


def as_descriptors_3_and_4(*descriptors):
    copies = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, 10) for descriptor in descriptors]
    for number, copy in enumerate(copies, 3):
        os.dup2(copy, number)


class Browser(Tab):
    """One tab. `problems` gathers its exceptions, dialogs and requests to the network."""

    PROGRAM = "chromium"

    def __init__(self):
        self.home = Path(tempfile.mkdtemp(prefix="unspool-browser-"))
        their_input, self.output = os.pipe()
        self.input, their_output = os.pipe()
        self.process = subprocess.Popen(
            [self.PROGRAM, *FLAGS, f"--user-data-dir={self.home}/profile",
             *["--no-sandbox"] * (os.geteuid() == 0), "about:blank"],
            env={"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home)},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
            close_fds=False, preexec_fn=lambda: as_descriptors_3_and_4(their_input, their_output))
        os.close(their_input)
        os.close(their_output)
        self.unread, self.count, self.session, self.problems = b"", 0, None, []
        self.loaded = False
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)["sessionId"]
        for domain in ("Page", "Runtime", "Network"):
            self.call(domain + ".enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.input)
        os.close(self.output)
        shutil.rmtree(self.home, ignore_errors=True)

    def receive(self):
        while b"\0" not in self.unread:
            ready = select.select([self.input], [], [], PATIENCE)[0]
            data = os.read(self.input, 1 << 20) if ready else b""
            if not data:
                raise RuntimeError("Chromium does not answer")
            self.unread += data
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        self.loaded |= event == "Page.loadEventFired"
        if event == "Page.javascriptDialogOpening":
            raise AssertionError(f"the page opened a dialog: {details['message']}")
        if event == "Runtime.exceptionThrown" or (
                event == "Network.requestWillBeSent"
                and not details["request"]["url"].startswith(("file:", "data:", "blob:"))):
            self.problems.append(details)
        return message

    def call(self, method, **parameters):
        self.count += 1
        request = {"id": self.count, "method": method, "params": parameters,
                   **({"sessionId": self.session} if self.session else {})}
        os.write(self.output, json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.count:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def open(self, path, fragment="", size=(1000, 700), scheme="light", scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1],
                  deviceScaleFactor=scale, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        for url in ("about:blank", Path(path).resolve().as_uri() + fragment):
            self.loaded = False
            self.call("Page.navigate", url=url)
            while not self.loaded:
                self.receive()
        self.next_frame()

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, awaitPromise=True,
                           returnByValue=True)
        if "exceptionDetails" in result:
            raise AssertionError(f"{expression}: {result['result'].get('description')}")
        return result["result"].get("value")

    def mouse(self, action, point, held=False):
        button = "none" if action == "Moved" and not held else "left"
        self.call("Input.dispatchMouseEvent", type="mouse" + action, button=button, clickCount=1,
                  **point)

    def press(self, *keys, control=False):
        for key in keys:
            text = {"text": key} if len(key) == 1 and not control else {}
            text = {"text": "\r"} if key == "Enter" else text
            for action in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=action, key=key, modifiers=2 * control,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0), **text)

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


def shared_browser(test, kind=Browser):
    """One browser for all the tests of a class, since starting it costs more than they do."""
    test.need(kind.PROGRAM)
    owner = type(test)
    if "browser" not in vars(owner):
        owner.browser = kind()
        owner.addClassCleanup(owner.browser.close)
    owner.browser.problems.clear()
    test.addCleanup(lambda: test.assertEqual(owner.browser.problems, []))
    return owner.browser
