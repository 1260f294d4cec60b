"""Thin layers over what Linux offers, which several parts share."""
