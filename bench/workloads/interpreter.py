"""Keeps the interpreter and its C modules busy. The argument is the number of rounds."""
import collections
import difflib
import fractions
import json
import re
import sys
import zlib


def one_round(seed: int) -> int:
    rows = [{"id": n, "name": f"item {n * seed % 977}", "tags": [n % 7, str(n)]}
            for n in range(8000)]
    text = json.dumps(rows)
    words = collections.Counter(re.findall(r"[a-z]+ \d+", text))
    ordered = sorted(json.loads(text), key=lambda row: (row["name"], -row["id"]))
    harmonic = sum(fractions.Fraction(1, n) for n in range(1, 1500))
    likeness = difflib.SequenceMatcher(None, text[:3000], text[500:3500]).ratio()
    return len(words) + len(ordered) + int(harmonic + likeness) + len(zlib.compress(text.encode()))


print(sum(one_round(seed) for seed in range(int(sys.argv[1]))))
