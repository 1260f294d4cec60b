"""Starts a program, translates its code and delivers the records that it writes."""
