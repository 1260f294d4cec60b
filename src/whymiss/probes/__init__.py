"""Your own code, called with a program's events."""
