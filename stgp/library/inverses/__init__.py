"""The inverses of the stock primitives, which importing this package declares."""

from stgp.library.inverses import functions, lists, numbers, text

__all__ = ["functions", "lists", "numbers", "text"]
