"""Machine descriptions: the host, presets and machine files."""

from whymiss.machine.catalogue import load_machine, preset_names
from whymiss.machine.description import Cache, Machine, Memory, Tlb

__all__ = ["Cache", "Machine", "Memory", "Tlb", "load_machine", "preset_names"]
