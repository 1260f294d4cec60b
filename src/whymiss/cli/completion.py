import re
from typing import Literal

# cyclopts offers files only for a Path, which a command's words and a machine's name are not.
_EPILOGUES = {
    "bash": "compopt -o default whymiss",
    "fish": "",
    "zsh": """
_whymiss_complete() {
  local dashes=${words[(i)--]}
  if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
  else
    GENERATED
  fi
}
compdef _whymiss_complete whymiss
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _whymiss_complete; fi""",
}


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that makes a shell complete whymiss's commands and options.

    Parameters
    ----------
    shell
        The shell that is to read it.
    """
    from whymiss.cli.commands import app

    script = app.generate_completion(shell=shell)
    if shell == "zsh":
        script = re.sub(r"(\]:[\w-]+)'", r"\1:_files'", script)  # each value that has no action
    function = "".join(re.findall(r"^(\w+)\(\) \{", script, re.MULTILINE)[:1])
    print(script, _EPILOGUES[shell].replace("GENERATED", function), sep="\n")
