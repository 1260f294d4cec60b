"""Says what became of each part of a plan."""

import errno
import os
from collections.abc import Iterator, Sequence

from whymiss.interpose.orders import COUNTED_BLOCKS, Step
from whymiss.machine.units import format_size
from whymiss.placement.plan import host
from whymiss.placement.plan.briefing import Briefing
from whymiss.placement.plan.description import Plan, Rule
from whymiss.placement.plan.matching import Matcher
from whymiss.placement.plan.server import Server
from whymiss.text import numbered, plural, short, spans

_MOST_PLACES = 3
_REMEDIES = {
    (Step.NODES, errno.EPERM): "a container needs CAP_SYS_NICE for mbind",
    (Step.NODES, errno.ENOSYS): "this kernel has no NUMA",
    (Step.NODES, errno.ENOMEM): "raise vm.max_map_count",
    (Step.ALIGNMENT, errno.EINVAL): "the program maps it itself",
    (Step.COLOURS, errno.EPERM): "Linux shows frame numbers only with CAP_SYS_ADMIN; run as root",
    (Step.COLOURS, errno.EFAULT): "only private, writable memory can be given them",
}


class Account:
    def __init__(
        self,
        plan: Plan,
        command: Sequence[str],
        briefing: Briefing,
        matcher: Matcher,
        server: Server,
    ) -> None:
        self._plan, self._briefing, self._matcher, self._server = plan, briefing, matcher, server
        self.done: list[str] = []
        self.problems: list[str] = []
        if not briefing.orders.programs:
            self.problems.append(f"Nothing was applied: {_obstacle(command[0])}.")
            return
        for index, rule in enumerate(plan.rules):
            self._add_rule(index, rule)
        if plan.threads:
            self._add_threads()
        if server.fault:
            self.problems.append(f"A fault in whymiss left blocks unplaced: {server.fault!r}.")
        if unanswered := briefing.orders.unanswered:
            self.problems.append(
                f"The program could not ask whymiss about {plural(unanswered, 'allocation site')}; "
                "it needs a free descriptor, and whymiss's network namespace."
            )

    def _add_rule(self, index: int, rule: Rule) -> None:
        policy, label = self._briefing.policies[index], short(rule.label)
        failures = dict(self._failures(index, rule))
        if not policy.blocks and Step.MEMORY not in failures:
            self.problems.append(f"{label}: matched nothing. {self._why_not(index, rule)}")
            return
        actions = _actions(rule)
        if done := [action for step, action in actions.items() if step not in failures]:
            blocks = "over " * (policy.blocks >= COUNTED_BLOCKS) + plural(policy.blocks, "block")
            if policy.blocks:
                self.done.append(
                    f"{label}: {', '.join(done)}; {format_size(policy.bytes)} in {blocks}"
                    f"{self._places(index, rule)}."
                )
        actions[Step.MEMORY] = "placed throughout"
        self.problems += [f"{label}: not {actions[s]}: {why}." for s, why in failures.items()]

    def _failures(self, index: int, rule: Rule) -> Iterator[tuple[Step, str]]:
        policy = self._briefing.policies[index]
        for step, error in zip(Step, policy.errors, strict=False):
            if error:
                refusal = f"the kernel refused ({os.strerror(error)})"
                yield step, _REMEDIES.get((step, error), refusal)
        if reason := self._briefing.unplaced.get(index):
            yield Step.NODES, reason
        if rule.huge_pages and not host.has_huge_pages():
            yield Step.HUGE_PAGES, f"they are off; write madvise to {host.HUGE_PAGE_SETTING}"
        if rule.align and index in self._server.with_statics:
            yield Step.ALIGNMENT, "a static variable cannot move; align it in the source"
        if policy.uncoloured:
            pages = plural(policy.uncoloured, "page")
            yield Step.COLOURS, f"{pages} found no such frame; give more colours, or free memory"

    def _places(self, index: int, rule: Rule) -> str:
        """What a name or a line turned out to mean."""
        found = list(self._matcher.found[index])
        if not found:
            return ""
        places = ", ".join(map(short, found[:_MOST_PLACES])) + ", ..." * bool(found[_MOST_PLACES:])
        return f" ({'found by name in another build: ' * bool(rule.stacks)}{places})"

    def _why_not(self, index: int, rule: Rule) -> str:
        matcher = self._matcher
        small = f"{format_size(rule.least_size)} or more; for smaller blocks, set min_size = 1."
        if (first := matcher.overruled.get(index)) is not None:
            return f"Variable {first + 1} of the plan comes first and takes it; merge the two."
        if index in self._server.tiny:
            return "It is static, and has no page to itself; align it in the source."
        if matcher.found[index]:
            return f"It has no block of {small}"
        modules = {call.module for stack in rule.stacks for call in stack}
        if rebuilt := sorted(modules & matcher.rebuilt):
            return (
                f"{rebuilt[0]} has been rebuilt since the plan was written, and the name was not "
                'found; write the plan again, or find it with at = "FILE:LINE".'
            )
        if any(self._plan.builds.get(module) in matcher.met for module in modules):
            return "The program allocated nothing from its stacks; remove them to find it by name."
        reason = f"No static variable or allocation of {small}" if rule.least_size > 1 else ""
        reason = reason.replace(" or more;", " or more fits;")
        if rule.name and matcher.names:
            from whymiss.spelling import hint

            reason += f" As for the name, {hint(rule.name, matcher.names)}"
        if lacking := sorted(matcher.lacking_debug_info):
            reason += f" Names and lines need -g, which {os.path.basename(lacking[0])} lacks."
        return reason.strip() or "No static variable or allocation fits; check the plan."

    def _add_threads(self) -> None:
        orders = self._briefing.orders
        if error := orders.binding_error:
            self.problems.append(
                f"threads: not all bound: the kernel refused ({os.strerror(error)})."
            )
        elif reason := self._briefing.unbound:
            self.problems.append(f"threads: not bound: {reason}.")
        if orders.own_bindings:
            self.problems.append(
                f"threads: {orders.threads} bound, and {orders.own_bindings} left where the "
                "program bound them, as under OMP_PROC_BIND or taskset."
            )
        elif orders.threads:
            cpus = orders.seats[: min(orders.threads, orders.seat_count)]
            self.done.append(f"threads: {orders.threads} bound, to {numbered('CPU', cpus)}.")


def _actions(rule: Rule) -> dict[Step, str]:
    actions = {}
    if nodes := host.nodes_of(rule):
        how = "interleaved over" if rule.interleave else "in blocks over" if rule.block else "on"
        actions[Step.NODES] = f"{how} {numbered('node', nodes)}"
    if rule.huge_pages is not None:
        actions[Step.HUGE_PAGES] = f"in {'huge' if rule.huge_pages else 'small'} pages"
    if rule.align:
        actions[Step.ALIGNMENT] = f"aligned to {format_size(rule.align)}"
    if rule.colours:
        actions[Step.COLOURS] = f"in colours {spans(rule.colours)}"
    return actions


def _obstacle(name: str) -> str:
    from whymiss.capture.programs import find_obstacle, needs_loading, resolve_command

    path, obstacle = find_obstacle(resolve_command([name])[0])
    if obstacle:
        return f"{path} {obstacle.cause}, and takes no preloaded library"
    if needs_loading(path):
        return f"{path} is statically linked or uses musl, and takes no preloaded library"
    return f"{name} did not load whymiss's library; it needs LD_PRELOAD and /proc"
