"""Reads and writes traces of the memory bus: those of DRAMsim3, Ramulator and HMTT."""
