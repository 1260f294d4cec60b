"""Moves threads and pages."""
