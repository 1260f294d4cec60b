"""The moves of a policy, as `balance` logs them and as a replay stores them."""

from collections.abc import Mapping
from typing import Any

from whymiss.machine.units import format_size
from whymiss.text import numbered, plural


def what(move: Mapping[str, Any]) -> str:
    if move["kind"] == "thread":
        return f"thread {move['thread']}"
    return f"{format_size(move['bytes'])} in {move['low']:#x}-{move['high']:#x}"


def whither(move: Mapping[str, Any]) -> str:
    nodes = numbered("node", move["to_nodes"])
    if move["kind"] == "thread":
        return f"from CPU {move['from_cpu']} to CPU {move['to_cpu']} on {nodes}"
    return f"over {nodes}" if move["to_nodes"][1:] else f"to {nodes}"


def log_line(move: Mapping[str, Any], is_dry: bool) -> str:
    verb = "would move" if is_dry else "moved"
    return (
        f"{move['time']:.1f} s: {verb} {what(move)} of process {move['process']} "
        f"{whither(move)}: {move['reason']}."
    )


def amounts(size_moved: int, thread_moves: int) -> str:
    threads = f"threads {plural(thread_moves, 'time')}"
    pages = f"{format_size(size_moved)} of pages"
    parts = [pages] * bool(size_moved) + [threads] * bool(thread_moves)
    return " and ".join(parts) or "nothing"
