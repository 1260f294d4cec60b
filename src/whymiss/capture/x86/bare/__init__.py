"""Bare code: the translation that records nothing, for the stretches that are not measured."""
