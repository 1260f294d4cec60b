"""Finds a computer's DRAM bank functions by timing pairs of addresses.

Two lines in different rows of one bank are slow to read together. The differences of such pairs
span the null space of the bank functions, which are XORs of address bits.
"""
