"""Seeded random machine code, and what the processor itself does with it."""
