"""Plans: where a program's variables and threads are to go, and running it so.

A program waits while these modules load, so they import symbols and NumPy only when they must.
"""
