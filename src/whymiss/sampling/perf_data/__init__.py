"""perf.data, as in the kernel's tools/perf/Documentation/perf.data-file-format.txt."""
