"""Stacks through generated code that keeps no frame pointer."""
from support.sampled import RECORDERS, SampledTest


class GeneratedFrames(SampledTest):
    def setUp(self):
        super().setUp()
        self.places()

    def test_a_jitdump_s_table_leads_to_the_caller(self):
        for recorder in RECORDERS:
            self.record("./places", "described", recorder=recorder)
            self.assert_seen("main;run_described;described;work")

    def test_cpython_s_trampolines_are_crossed_without_one(self):
        (self.dir / "places").rename(self.dir / "python3")
        for recorder in RECORDERS:
            self.record("./python3", "trampoline", "py::serve", recorder=recorder)
            self.assert_seen("main;run_generated;py::serve;work")

    def test_other_code_in_python_is_not_taken_for_one(self):
        (self.dir / "places").rename(self.dir / "python3")
        self.record("./python3", "trampoline", "compiled")
        callers = [sample["frames"][2]["via"] for sample in self.samples()
                   if len(sample["frames"]) > 2 and sample["frames"][1]["symbol"] == "compiled"]
        self.assertEqual(set(callers), {"fp"})
