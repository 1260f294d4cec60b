"""Samples that other tools wrote as text."""
