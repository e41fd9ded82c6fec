"""Runs pairs of functions that differ in one thing, each in the memory that the other gave up."""
import gc
import time


def make(holder, file, blank_lines):
    made = {}
    source = (f"\nclass {holder * 3}:\n def work(end):\n" + "\n" * blank_lines +
              "  while now() < end: pass\n")
    exec(compile(source, file * 3, "exec"), {"now": time.monotonic}, made)
    work = made.popitem()[1].work
    gc.collect(0)
    return work


def soon():
    return time.monotonic() + 0.004


for _ in range(30):
    make("A", "a", 0)(soon())
    make("A", "b", 0)(soon())
for _ in range(30):
    make("B", "a", 0)(soon())
    make("C", "a", 0)(soon())
for _ in range(30):
    make("A", "a", 1)(soon())
    make("A", "a", 2)(soon())
