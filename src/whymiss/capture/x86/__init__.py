"""All that knows the instruction set."""
