from cython.cimports.whymiss.simulate.native import Location, u64

from whymiss.simulate.landmarks import Landmarks

LANDMARKS: int
HINTS: int

def coarse_hint(address: u64) -> u64: ...
def fine_hint(address: u64) -> u64: ...
def recall(known: Landmarks, address: u64, found: Location) -> int: ...
