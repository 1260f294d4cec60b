"""Samples programs that run natively, and finds what each sample touched."""
