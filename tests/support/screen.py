"""Drives the program in tmux, a real terminal."""
import re
import shlex
import time

from support.program import UNSPOOL


class Screen:
    """A shell runs the program, then prints its status and whether the terminal is as it was."""

    def __init__(self, test, *arguments, columns=100, rows=24):
        test.need("tmux")
        self.test = test
        command = shlex.join(str(word) for word in [UNSPOOL, *arguments])
        script = ("trap : INT; mode=$(stty -g); "
                  f"sh -c 'echo $$ >pid; exec \"$@\"' - {command}; s=$?; "
                  '[ "$mode" = "$(stty -g)" ] && echo "restored, status $s"; read -r _')
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, "sh", "-c", script)
        test.addCleanup(self.tmux, "kill-server")

    def tmux(self, *arguments):
        return self.test.command("tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket", *arguments,
                                 env={"LC_ALL": "C.UTF-8"}).stdout.decode()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def wait(self, pattern, *flags):
        """Returns the screen once it matches."""
        deadline = time.monotonic() + 45
        while not re.search(pattern, text := self.text(*flags)) and time.monotonic() < deadline:
            time.sleep(0.05)
        self.test.assertRegex(text, pattern, "\n" + text)
        return text

    def wait_for_cursor(self, pattern):
        return self.wait(r"\x1b\[(0;)?7m[^\n]*" + pattern, "-e")

    def quit(self, status=0, key="q"):
        self.press(key)
        return self.wait(f"restored, status {status}")
