"""Stands between a program that runs natively and its allocator."""

LIBRARY = "whymiss.interpose._library"
