"""Prints what this computer allows."""

from collections import defaultdict
from collections.abc import Sequence

from whymiss.report.terminal import Heading, Terminal
from whymiss.sampling.diagnosis import Ability


def print_abilities(abilities: Sequence[Ability]) -> None:
    terminal = Terminal()
    terminal.table(
        [Heading("ability"), Heading("allowed"), Heading("detail")],
        ([each.name, "yes" if each.allowed else "no", each.detail] for each in abilities),
    )
    gains = defaultdict(list)
    for each in abilities:
        if each.command:
            gains[each.command].append(each.name)
    for command, names in gains.items():
        terminal.say()
        terminal.say(f"For {', '.join(names)}:")
        terminal.say(f"  {command}", "bold")
    if any("sysctl" in command for command in gains):
        terminal.say()
        terminal.say("sysctl applies to all users until a restart; /etc/sysctl.d keeps a setting.")
