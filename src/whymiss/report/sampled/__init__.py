"""The reports of samples."""

from whymiss.report.sampled.estimate import by_estimate
from whymiss.report.sampled.latency import by_address, by_latency
from whymiss.report.sampled.raw import by_sample
from whymiss.report.sampled.sheet import SampledSheet
from whymiss.report.sampled.workers import by_core

__all__ = ["SampledSheet", "by_address", "by_core", "by_estimate", "by_latency", "by_sample"]
