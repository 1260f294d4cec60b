"""A node's DRAM: its chips, and which bank and row each physical address is in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, NamedTuple

from msgspec import Meta, Struct

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    Numbers = NDArray[np.int64]

BURST_BYTES = 64
MAX_CHANNELS = 64
MAX_CHANNEL_MASKS = 10
MAX_BANK_MASKS = 10  # those of ranks and bank groups included
LOWEST_BIT, HIGHEST_BIT = 6, 51  # that a mask may have

_INTERLEAVE_BIT = 8  # in a generic map, the channel changes every 256 bytes
_HASHED_BITS = 34

Clocks = Annotated[int, Meta(ge=0, le=1_000_000)]
Milliamps = Annotated[float, Meta(ge=0, le=100_000)]
Masks = tuple[int, ...]


class Timing(Struct, frozen=True, forbid_unknown_fields=True):
    """By JEDEC's names. All but `ck` are in cycles of the DRAM's clock."""

    ck: Annotated[float, Meta(ge=0.01, le=1000)]  # nanoseconds
    burst: Annotated[int, Meta(ge=1, le=1000)]  # for which 64 bytes take the bus
    cl: Clocks
    cwl: Clocks
    rcd: Clocks
    rp: Clocks
    ras: Clocks
    rtp: Clocks
    wr: Clocks
    ccd_s: Clocks
    ccd_l: Clocks
    rrd_s: Clocks
    rrd_l: Clocks
    wtr_s: Clocks
    wtr_l: Clocks
    faw: Clocks
    rtrs: Clocks
    rfc: Clocks
    refi: Annotated[int, Meta(ge=1, le=10**12)]


class Power(Struct, frozen=True, forbid_unknown_fields=True):
    """A chip's supply, in volts and milliamps."""

    chips: Annotated[int, Meta(ge=1, le=64)]  # in a rank
    vdd: Annotated[float, Meta(ge=0, le=100)]
    idd0: Milliamps
    idd2n: Milliamps
    idd3n: Milliamps
    idd4r: Milliamps
    idd4w: Milliamps
    idd5: Milliamps


class AddressMap(Struct, frozen=True, forbid_unknown_fields=True):
    """Each mask gives one bit of a number, lowest first: the XOR of the address's bits in it."""

    row: Annotated[int, Meta(ge=LOWEST_BIT, le=HIGHEST_BIT)]  # the row is the bits from here up
    channel: Masks = ()  # their number is taken modulo the count of channels
    rank: Masks = ()
    bank_group: Masks = ()
    bank: Masks = ()
    offset: Annotated[int, Meta(ge=0, le=1 << HIGHEST_BIT)] = 0  # subtracted first

    @property
    def bank_masks(self) -> Masks:
        """Those that tell a channel's banks apart."""
        return self.bank + self.bank_group + self.rank

    @property
    def masks(self) -> Masks:
        return self.bank_masks + self.channel


class Place(NamedTuple):
    channel: Numbers
    rank: Numbers
    bank: Numbers  # within the rank: bank group x banks in a group + bank
    row: Numbers


class Dram(Struct, frozen=True, forbid_unknown_fields=True):
    """What each node has. The 32-bit halves of a DDR5 module are a channel each."""

    device: str
    channels: Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]
    map: AddressMap
    timing: Timing
    power: Power
    write_queue: Annotated[int, Meta(ge=1, le=1024)] = 32  # writes that a channel gathers

    @property
    def ranks(self) -> int:
        return 1 << len(self.map.rank)

    @property
    def banks(self) -> int:
        """In a rank."""
        return 1 << len(self.map.bank_group + self.map.bank)

    @property
    def hertz(self) -> float:
        return 1e9 / self.timing.ck

    @property
    def bandwidth(self) -> float:
        """The peak of all channels, in bytes a second."""
        return self.channels * BURST_BYTES * self.hertz / self.timing.burst

    def locate(self, addresses: ArrayLike) -> Place:
        import numpy as np

        shifted = np.asarray(addresses, np.uint64) - np.uint64(self.map.offset)
        return Place(
            apply_masks(self.map.channel, shifted) % self.channels,
            apply_masks(self.map.rank, shifted),
            apply_masks(self.map.bank + self.map.bank_group, shifted),
            (shifted >> np.uint64(self.map.row)).astype(np.int64),
        )

    def problems(self) -> Iterator[str]:
        """Each is a cause and a remedy."""
        allowed = (2 << HIGHEST_BIT) - (1 << LOWEST_BIT)
        if any(mask <= 0 or mask & ~allowed for mask in self.map.masks):
            yield f"has a mask out of range; use only the bits {LOWEST_BIT} to {HIGHEST_BIT}"
        if not (self.channels - 1).bit_length() <= len(self.map.channel) <= MAX_CHANNEL_MASKS:
            yield (
                f"has {len(self.map.channel)} channel masks for {self.channels} channels; "
                f"give {(self.channels - 1).bit_length()} to {MAX_CHANNEL_MASKS}"
            )
        if len(self.map.bank_masks) > MAX_BANK_MASKS:
            yield f"has too many masks for ranks and banks; give at most {MAX_BANK_MASKS} in all"
        if 2 * self.timing.rfc > self.timing.refi:
            yield "would spend most of its time refreshing; make refi at least twice rfc"


def apply_masks(masks: Masks, addresses: NDArray[np.uint64]) -> Numbers:
    """The number that the masks give each address."""
    import numpy as np

    numbers = np.zeros(addresses.shape, np.int64)
    for bit, mask in enumerate(masks):
        numbers |= (np.bitwise_count(addresses & np.uint64(mask)) & 1).astype(np.int64) << bit
    return numbers


def generic_map(channels: int, ranks: int, groups: int, banks: int, row_size: int) -> AddressMap:
    """Spreads strides as controllers do, by folding higher bits into each function.

    `banks` are those of one group. All but `channels` must be powers of two.
    """
    channel_bits, rank_bits, group_bits, bank_bits, column_bits = (
        count.bit_length() - 1 for count in (channels, ranks, groups, banks, row_size)
    )
    # Spare bits keep the remainders even where the channels are no power of two.
    spare = 0 if channels.bit_count() == 1 else 4
    first, count = column_bits + channel_bits, group_bits + bank_bits + rank_bits
    masks = _folded(first, count)
    return AddressMap(
        row=first + count,
        channel=_folded(_INTERLEAVE_BIT, channel_bits + spare),
        bank_group=masks[:group_bits],
        bank=masks[group_bits : group_bits + bank_bits],
        rank=masks[group_bits + bank_bits :],
    )


def _folded(first: int, count: int) -> Masks:
    return tuple(
        sum(1 << bit for bit in range(lowest, _HASHED_BITS, count))
        for lowest in range(first, first + count)
    )
