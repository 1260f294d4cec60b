"""Moves the thread with the highest memory latency to a free core, or swaps it with the best."""

from whymiss.placement.moves import Move, ThreadMove
from whymiss.placement.observations import Layout, Observation

NOTICEABLE = 1.1  # the worst latency over the best


class Baseline:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def decide(self, observation: Observation) -> list[Move]:
        nodes, cores = self._layout.nodes, self._layout.cores
        timed = [task for task in observation.tasks if task.latency]
        movable = [task for task in timed if len(task.cpus) > 1]
        if not movable:
            return []
        worst = max(movable, key=lambda task: task.latency)
        best = min(timed, key=lambda task: task.latency)
        if worst.latency < NOTICEABLE * best.latency:
            return []
        reason = f"its memory latency is the highest, {worst.latency / best.latency:.2f}x the best"
        taken = {cores[task.cpu] for task in observation.tasks}
        if free := [cpu for cpu in sorted(worst.cpus) if cores[cpu] not in taken]:
            target = min(free, key=lambda cpu: nodes[cpu] != nodes[best.cpu])
            return [ThreadMove(*worst.key, worst.cpu, target, reason)]
        if best.cpu == worst.cpu or best.cpu not in worst.cpus or worst.cpu not in best.cpus:
            return []
        return [
            ThreadMove(*worst.key, worst.cpu, best.cpu, reason),
            ThreadMove(*best.key, best.cpu, worst.cpu, "its memory latency is the lowest"),
        ]
