from cython.cimports.whymiss.simulate.bus.accounts import Transfer
from cython.cimports.whymiss.simulate.native import u64

from whymiss.simulate.bus.source import Source

def append(source: Source) -> Transfer: ...
def due(source: Source) -> u64: ...
