"""Refusals."""


class UnsupportedError(Exception):
    """Something cannot be run faithfully at speed. The message says what."""
