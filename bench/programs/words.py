"""Counts, ranks and serialises the pairs of words in a text file."""

import itertools
import json
import sys
from pathlib import Path

counts = {}
for line in Path(sys.argv[1]).read_text().splitlines():
    for pair in itertools.pairwise(line.split()):
        key = " ".join(pair).title()
        counts[key] = counts.get(key, 0) + 1
ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
print(json.loads(json.dumps(ranked))[:3])
