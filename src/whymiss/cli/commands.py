"""The commands, and the parser that chooses among them."""

from cyclopts import App, CycloptsError, Parameter

from whymiss.cli import (
    apply,
    balance,
    completion,
    diff,
    doctor,
    export,
    import_,
    include,
    machine,
    project,
    query,
    record,
    replay,
    report,
    run,
    sample,
    sweep,
)
from whymiss.errors import WhymissError

# Of the commands that start a program, which the parser's own would not show after --.
_USAGES = {
    "run": run.USAGE,
    "record": record.USAGE,
    "sample": sample.USAGE,
    "balance": balance.USAGE,
    "apply": apply.USAGE,
}

app = App(
    name="whymiss",
    help="Names the variables behind a program's cache misses.",
    help_format="markdown",
    default_parameter=Parameter(negative=()),
    result_action="return_int_as_exit_code_else_zero",
)
app.command(run.run, usage=f"Usage: {run.USAGE}")
app.command(record.record, usage=f"Usage: {record.USAGE}")
app.command(replay.replay)
app.command(sample.sample, usage=f"Usage: {sample.USAGE}")
app.command(balance.balance, usage=f"Usage: {balance.USAGE}")
app.command(import_.import_, name="import")
app.command(apply.apply, usage=f"Usage: {apply.USAGE}")
app.command(sweep.sweep)
app.command(export.export)
app.command(report.report)
app.command(query.query)
app.command(diff.diff)
app.command(project.project)
app.command(machine.app)
app.command(doctor.doctor)
app.command(include.include)
app.command(completion.completion)


def dispatch(arguments: list[str]) -> int:
    try:
        return int(app(arguments, print_error=False, exit_on_error=False))
    except CycloptsError as error:
        raise _misuse(error) from None


def _misuse(error: CycloptsError) -> WhymissError:
    cause = " ".join(str(error).split()).rstrip(".?")
    command = ["whymiss", *(error.command_chain or ())]
    usage = _USAGES.get(command[-1])
    remedy = f"write `{usage}`" if usage else f"see `{' '.join(command)} --help`"
    return WhymissError(f"{cause}; {remedy}.")
