"""What can go wrong around a command, and what the user is left with."""
