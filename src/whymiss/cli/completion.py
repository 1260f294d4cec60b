from typing import Literal


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that makes a shell complete whymiss's commands and options.

    Parameters
    ----------
    shell
        The shell that is to read it.
    """
    from whymiss.cli import app

    print(app.generate_completion(shell=shell))
