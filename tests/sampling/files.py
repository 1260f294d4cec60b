"""Builds perf.data from the format's documentation, without the product's code."""

import struct

import zstandard

NAMES = """ip tid time addr read callchain id cpu period stream_id raw branch_stack regs_user
    stack_user weight data_src identifier transaction regs_intr phys_addr aux cgroup data_page_size
    code_page_size weight_struct"""
BITS = {name: 1 << bit for bit, name in enumerate(NAMES.split())}
SAMPLE_ID_ALL = 1 << 18


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def record(type, body, misc=2):
    return struct.pack("<IHH", type, misc, 8 + len(body)) + body


def attr(fields, type=4, config=0x1CD, period=1000, reads=0, config1=0, branches=0, user=0, intr=0):
    sample_type = sum(BITS[name] for name in fields)
    head = words(config, period, sample_type, reads, SAMPLE_ID_ALL, 0, config1, 0, branches, user)
    return struct.pack("<II", type, 136) + head + words(0, intr, 0, 0, 0, 0)


def string(text):
    return struct.pack("<I", 64) + text.encode().ljust(64, b"\0")


def pipe_form(events, records, features=None):
    """The events are pairs of attributes and ids."""
    head = [record(64, each + words(*ids)) for each, ids in events]
    head += [record(80, words(bit) + data) for bit, data in (features or {}).items()]
    return b"PERFILE2" + words(16) + b"".join(head) + records


def file_form(events, records, features=None):
    features = dict(sorted((features or {}).items()))
    ids = entries = table = b""
    for each, own in events:
        entries += each + words(104 + len(ids), 8 * len(own))
        ids += words(*own)
    data_at = 104 + len(ids) + len(entries)
    at = data_at + len(records) + 16 * len(features)
    for data in features.values():
        table += words(at, len(data))
        at += len(data)
    header = words(104, 152, 104 + len(ids), len(entries), data_at, len(records), 0, 0)
    header += words(sum(1 << bit for bit in features), 0, 0, 0)
    return b"PERFILE2" + header + ids + entries + records + table + b"".join(features.values())


def compressed(records, piece=50, version=2):
    """As in perf's own, records straddle the pieces, and the frame never ends."""
    packer = zstandard.ZstdCompressor().compressobj()
    data = packer.compress(records) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    pieces = [data[at : at + piece] for at in range(0, len(data), piece)]
    if version == 1:
        return b"".join(record(81, each) for each in pieces)
    return b"".join(record(83, words(len(each)) + each + bytes(-len(each) % 8)) for each in pieces)
