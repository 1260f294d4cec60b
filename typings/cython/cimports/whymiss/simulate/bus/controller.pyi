from cython.cimports.whymiss.simulate.native import _Struct, p_u64, u32, u64

IN_FLIGHT: int

class Clocks(_Struct):
    burst: u64
    cl: u64
    cwl: u64
    rcd: u64
    rp: u64
    ras: u64
    rtp: u64
    wr: u64
    ccd_s: u64
    ccd_l: u64
    rrd_s: u64
    rrd_l: u64
    wtr_s: u64
    wtr_l: u64
    faw: u64
    rtrs: u64
    rfc: u64
    refi: u64

class Bank(_Struct):
    row: u64
    closed: u64
    epoch: u64
    precharge: u64
    user: u64
    account: u64
    requests: u64
    conflicts: u64

class Group(_Struct):
    activate: u64
    column: u64
    read: u64

class Rank(_Struct):
    activate: u64
    read: u64
    window: p_u64
    activations: u64
    opened: u64
    active: u64

class Channel(_Struct):
    column: u64
    free: u64
    driver: u64
    epoch: u64
    refresh: u64
    awake: u64
    queued: u64

class Job(_Struct):
    time: u64
    row: u64
    bank: u32
    account: u32
