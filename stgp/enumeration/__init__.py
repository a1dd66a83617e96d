"""Listing a set's programs, smallest first: all of them, or one for each behaviour."""

from stgp.enumeration.bank import Bank
from stgp.enumeration.keys import FAULT, FAULT_KEY, key_of
from stgp.enumeration.programs import Programs

__all__ = ["FAULT", "FAULT_KEY", "Bank", "Programs", "key_of"]
