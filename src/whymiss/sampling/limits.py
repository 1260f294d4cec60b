"""What each kind of sample cannot know, in sentences for a report."""

from whymiss.sampling.samples import Role

BY_ROLE: dict[Role, str] = {
    "loads": "",
    "stores": "Samples of stores say little more than whether L1 had the line.",
    "accesses": "",
    "faults": "Page faults show only the first touch of each page, not its later use or its cost.",
    "timer": "Timer samples show where time goes, but no cache level, latency, TLB miss or snoop.",
    "other": "",
}
IBS = "IBS gives a latency only for loads that missed L1, and cannot tell a socket from a node."


def limits(role: Role, latency_threshold: int = 0, is_ibs: bool = False) -> str:
    threshold = (
        f"Loads faster than {latency_threshold} cycles were not sampled, so hits are too few."
    )
    sentences = BY_ROLE[role], IBS if is_ibs else "", threshold if latency_threshold else ""
    return " ".join(filter(None, sentences))
