from cython.cimports.whymiss.simulate.native import Front, i64, u64

from whymiss.simulate.coherence import Agent

def mode_of(agent: Agent) -> u64: ...
def is_trapped(front: Front, way: u64, stores: u64, key: u64, fit: u64) -> int: ...
def try_fetch(
    agent: Agent, front: Front, key: u64, kind: u64, stores: u64, row: u64, now: u64, mode: u64
) -> i64: ...
def try_fetch_in(
    agent: Agent,
    front: Front,
    key: u64,
    kind: u64,
    stores: u64,
    row: u64,
    now: u64,
    page_way: i64,
    mode: u64,
) -> i64: ...
