from typing import Literal


def doctor(*, format: Literal["table", "json"] = "table") -> None:
    """Show what this computer allows, and the commands that would allow more. Changes nothing."""
    from whymiss.report.abilities import print_abilities
    from whymiss.report.json_output import print_json
    from whymiss.sampling.diagnosis import diagnose

    (print_json if format == "json" else print_abilities)(diagnose())
