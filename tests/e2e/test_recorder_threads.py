"""Sets all threads of the recorder to work at once: the one that drains the rings, the workers, the
one that copies binaries and the agent's sender. `make test-threads` runs this under
ThreadSanitizer, whose reports make the program fail."""
from e2e import test_agent, test_rotation
from e2e.test_record import USER_CLOCK

# At this rate the recorder starts workers.
FLOOD = ("-F", 50000, "--call-graph", "dwarf,4096")


class Threads(test_agent.AgentTest, test_rotation.RotationTest):
    def busy(self):
        return "sh", "-c", f"{self.plain} family 40 & for i in 1 2 3 4 5 6; do env true; done; wait"

    def test_rotation(self):
        summary = self.record(*USER_CLOCK, *FLOOD, "--switch-output", "200K", *self.busy())
        samples = [sample for path in self.files() for sample in self.samples("-i", path)]
        self.assertEqual(len(samples), test_rotation.written(summary))
        self.assert_true_paths(samples)

    def test_the_agent(self):
        store = self.store()
        summary = self.agent(store.url, *FLOOD, "--interval", "20ms", *self.busy())
        self.assertEqual(test_agent.total(store.samples()), test_agent.taken(summary))
        self.assert_true_stacks(store.samples())
