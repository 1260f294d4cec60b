from cython.cimports.whymiss.simulate.native import u64

from whymiss.simulate.bus.source import Source

def due(source: Source) -> u64: ...
