"""What the DRAM was asked to do, as tables in seconds and joules."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whymiss.machine.dram import Dram
from whymiss.simulate.bus.accounts import COUNTS, OWNER, Accounts

if TYPE_CHECKING:
    Columns = dict[str, NDArray[Any]]


class Energies(NamedTuple):
    """Joules for one rank, beyond its standby; the standbys themselves are for one cycle."""

    activation: float  # with its precharge
    read: float
    write: float
    refresh: float
    active_standby: float  # while a row is open
    idle_standby: float


@dataclass(frozen=True)
class Usage:
    dram: Dram
    seconds: float
    accounts: Columns  # OWNER, requests, COUNTS and energy; latency and stall are in seconds
    slot_seconds: float
    slots: Columns  # account, slot, requests
    rivals: Columns  # account, rival (an account too), reopened
    banks: Columns  # node, channel, rank, bank, requests, row_conflicts
    refresh_energy: float
    standby_energy: float

    @property
    def energy(self) -> float:
        return float(self.accounts["energy"].sum()) + self.refresh_energy + self.standby_energy


def energies(dram: Dram) -> Energies:
    """From the data sheet's currents, by DRAMsim3's formulas."""
    timing, power = dram.timing, dram.power
    joules = power.chips * power.vdd * timing.ck * 1e-12  # of a milliamp for a cycle
    charges = (
        (power.idd0 - power.idd3n) * timing.ras + (power.idd0 - power.idd2n) * timing.rp,
        (power.idd4r - power.idd3n) * timing.burst,
        (power.idd4w - power.idd3n) * timing.burst,
        (power.idd5 - power.idd3n) * timing.rfc,
        power.idd3n,
        power.idd2n,
    )
    return Energies(*(joules * max(charge, 0) for charge in charges))


def gather_usage(
    dram: Dram,
    books: Accounts,
    bank_requests: NDArray[np.int64],
    bank_conflicts: NDArray[np.int64],
    cycles: int,
    active_cycles: int,
) -> Usage:
    """`active_cycles` is the sum over all ranks of the time for which they had a row open."""
    raw, costs = books.read(), energies(dram)
    accounts = {name: raw[name].copy() for name in OWNER + COUNTS}
    activations = raw["row_misses"] + raw["row_conflicts"]
    accounts["requests"] = requests = raw["row_hits"] + activations
    bursts = requests * np.where(raw["cause"] & 1, costs.write, costs.read)
    accounts["energy"] = activations * costs.activation + bursts
    accounts |= {name: raw[name] / dram.hertz for name in ("latency", "stall")}

    account, slot = np.nonzero(raw["requests"])
    counts = raw["requests"][account, slot].astype(np.int64)
    ranks = len(bank_requests) // dram.banks
    shape = ranks // (dram.channels * dram.ranks), dram.channels, dram.ranks, dram.banks
    places = np.unravel_index(np.arange(len(bank_requests)), shape)
    banks = dict(zip(("node", "channel", "rank", "bank"), places, strict=True))
    idle_cycles = ranks * cycles - active_cycles
    return Usage(
        dram=dram,
        seconds=cycles / dram.hertz,
        accounts=accounts,
        slot_seconds=(1 << books.shift) / dram.hertz,
        slots={"account": account, "slot": slot, "requests": counts},
        rivals=books.read_rivals(),
        banks=banks | {"requests": bank_requests.copy(), "row_conflicts": bank_conflicts.copy()},
        refresh_energy=ranks * (cycles // dram.timing.refi) * costs.refresh,
        standby_energy=active_cycles * costs.active_standby + idle_cycles * costs.idle_standby,
    )
