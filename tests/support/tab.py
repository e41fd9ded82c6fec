"""What a test does with a page, in any browser."""
import time

PATIENCE = 60


class Tab:
    """A browser adds open(), evaluate(), mouse(), press() and close()."""

    def next_frame(self):
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def wait_for(self, expression):
        deadline = time.monotonic() + PATIENCE
        while not (value := self.evaluate(expression)):
            if time.monotonic() > deadline:
                raise AssertionError(f"never true: {expression}")
            time.sleep(0.05)
        return value

    def on(self, selector, expression):
        """Evaluates with `it` as the element."""
        return self.evaluate(f"(it => {expression})(document.querySelector({selector!r}))")

    def text(self, selector):
        return self.on(selector, "it.textContent")

    def rows(self, selector):
        return self.on(selector, "[...it.querySelectorAll('tbody tr')]"
                                 ".map((row) => [...row.cells].map((cell) => cell.textContent))")

    def point(self, selector, across=0.5, down=None):
        """`across` is a share of the element's width, and `down` is in pixels."""
        box = self.on(selector, "it.getBoundingClientRect().toJSON()")
        return {"x": box["x"] + across * box["width"],
                "y": box["y"] + (box["height"] / 2 if down is None else down)}

    def drag(self, start, end):
        self.mouse("Moved", start)
        self.mouse("Pressed", start)
        if end != start:
            self.mouse("Moved", end, held=True)
        self.mouse("Released", end)

    def click(self, selector, *place):
        point = self.point(selector, *place)
        self.drag(point, point)

    def choose(self, selector, value):
        self.on(selector, f"(it.value = {value!r}, it.dispatchEvent(new Event('change')))")
