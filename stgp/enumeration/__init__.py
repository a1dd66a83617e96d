"""The enumerator behind `enumerate_programs`, deduction and the sufficiency check.

A `Bank` lists a set's programs from the bottom up, and keeps one for each behaviour on some inputs.
`exhaustive` lists every program instead. docs/enumeration.md describes the parts.
"""

from stgp.enumeration.bank import Bank
from stgp.enumeration.deadline import NO_DEADLINE, Deadline
from stgp.enumeration.keys import FAULT, FAULT_KEY, key_of
from stgp.enumeration.programs import ProgramArrays

__all__ = ["FAULT", "FAULT_KEY", "NO_DEADLINE", "Bank", "Deadline", "ProgramArrays", "key_of"]
