"""Stands between a program that runs natively and its allocator."""
