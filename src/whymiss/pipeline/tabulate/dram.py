"""The tables of what the DRAM model counted."""

from collections.abc import Callable, Collection

import numpy as np

from whymiss.machine import Machine
from whymiss.machine.dram import BURST_BYTES
from whymiss.machine.dram_table import summary
from whymiss.pipeline.tabulate.labels import Numbers
from whymiss.profile.schema import DRAM_CAUSES, DRAM_RIVALS
from whymiss.profile.writer import Coded, Table
from whymiss.simulate.bus.accounts import COUNTS
from whymiss.simulate.bus.usage import Usage


def dram_tables(
    usage: Usage, machine: Machine, objects: Callable[[Numbers], Table], processes: Collection[int]
) -> dict[str, Table]:
    """`objects` names those of the `processes`. Any others are of programs that ran beside them."""
    accounts, slots, rivals = usage.accounts, usage.slots, usage.rivals
    is_ours = np.isin(accounts["process"], list(processes))
    is_write = accounts["cause"] & 1

    def owners(numbers: Numbers) -> Table:
        return {
            "process": accounts["process"][numbers],
            "thread": accounts["thread"][numbers],
            **objects(accounts["object"][numbers] * is_ours[numbers]),
        }

    def causes(numbers: Numbers) -> Table:
        return {"cause": Coded(DRAM_CAUSES, accounts["cause"][numbers])}

    ours = np.flatnonzero(is_ours)
    slots, rivals = (
        {name: column[is_ours[table["account"]]] for name, column in table.items()}
        for table in (slots, rivals)
    )
    is_foreign, is_other = (
        accounts[name][rivals["account"]] != accounts[name][rivals["rival"]]
        for name in ("process", "thread")
    )
    moved = slots["requests"] * BURST_BYTES
    dram = usage.dram
    return {
        "dram": {
            **owners(ours),
            **causes(ours),
            "reads": (accounts["requests"] * (1 - is_write))[ours],
            "writes": (accounts["requests"] * is_write)[ours],
            **{name: accounts[name][ours] for name in ("requests", *COUNTS, "energy")},
        },
        "dram_timeline": {
            **owners(slots["account"]),
            **causes(slots["account"]),
            "started": slots["slot"] * usage.slot_seconds,
            "ended": (slots["slot"] + 1) * usage.slot_seconds,
            "bytes": moved,
            "bandwidth": moved / usage.slot_seconds,
        },
        "dram_rivals": {
            **owners(rivals["account"]),
            **{f"rival_{name}": column for name, column in owners(rivals["rival"]).items()},
            "who": Coded(DRAM_RIVALS, np.where(is_foreign, 2, is_other)),
            "reopened": rivals["reopened"],
        },
        "dram_banks": {
            "dram_rank" if name == "rank" else name: column for name, column in usage.banks.items()
        },
        "dram_totals": {
            **{name: [value] for name, value in summary(dram, machine.dram is None).items()},
            "peak_bandwidth": [dram.bandwidth * machine.nodes],
            "seconds": [usage.seconds],
            "refresh_energy": [usage.refresh_energy],
            "standby_energy": [usage.standby_energy],
            "energy": [usage.energy],
        },
    }
