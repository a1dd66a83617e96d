"""Runs a pure program over all its cases at once."""
