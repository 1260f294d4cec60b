"""What naming has to read from machine code."""
