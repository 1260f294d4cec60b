"""`--fast`: simulates bursts of a run, and estimates the whole from them. See docs/fast.md."""
