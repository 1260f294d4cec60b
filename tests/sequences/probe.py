"""Writes the accesses of the sequences to a file."""

from places import CODE

from whymiss.probes import Event, probe

KINDS = {Event.LOAD: "load", Event.STORE: "store", Event.PREFETCH: "prefetch"}
lines = []


@probe("accesses and prefetches")
def keep(events):
    ours = events[(events.ip >= CODE) & (events.ip < 2 * CODE)]
    columns = (each.tolist() for each in (ours.ip, ours.kind, ours.address, ours.size))
    lines.extend(
        f"{pc} {KINDS[kind]} {at} {size}\n" for pc, kind, at, size in zip(*columns, strict=True)
    )


@keep.at_end
def save():
    with open("accesses", "w") as file:
        file.writelines(lines)
