"""The one exception that reaches the user as a sentence, without a traceback."""


class WhymissError(Exception):
    """Something the user can put right. The message gives the cause and the remedy."""

    exit_status = 2
