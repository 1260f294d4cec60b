from sampling.conftest import computer, perf_events

__all__ = ["computer", "perf_events"]
