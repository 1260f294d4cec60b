"""One detector for each kind of finding.

One fault has many symptoms: a walk down columns also misses the TLB. So the more specific detectors
go first, and each tier sees only the uses that no worthwhile finding has explained.
"""

from collections.abc import Callable, Iterator, Sequence

from whymiss.advise.findings.detectors import (
    bank_conflict,
    capacity,
    conflict,
    false_sharing,
    imbalance,
    lock,
    remote,
    stride,
    tlb,
    true_sharing,
    unused_bytes,
)
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import Use

Detector = Callable[[Evidence, Sequence[Use]], Iterator[Finding]]

DETECTORS: tuple[tuple[Detector, ...], ...] = (
    (false_sharing.detect, true_sharing.detect, lock.detect, imbalance.detect),
    (stride.detect,),
    (conflict.detect, unused_bytes.detect),
    (tlb.detect, remote.detect, bank_conflict.detect),
    (capacity.detect,),
)
