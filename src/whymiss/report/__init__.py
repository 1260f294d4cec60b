"""Turns profiles and machines into text. Nothing here simulates."""
