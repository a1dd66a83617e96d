"""The multiplexer and even parity, each on all its cases."""

import itertools
from collections.abc import Callable
from typing import Literal

import stgp
from stgp.library import and_, if_, nand, nor, not_, or_

_MAX_INPUTS = 20


def _all_inputs(count: int, option: str) -> list[tuple[bool, ...]]:
    """Every row of `count` bits. `option` names what set that count, for the error message."""
    if not 1 <= count <= _MAX_INPUTS:
        raise stgp.StgpError(f"{option} must give from 1 to {_MAX_INPUTS} inputs, not {count}.")
    return list(itertools.product((False, True), repeat=count))


def build_multiplexer(address_bits: int = 3) -> stgp.Problem[..., bool]:
    """The Boolean multiplexer: give the data bit that the address bits name."""
    lines = 2**address_bits if 0 < address_bits < _MAX_INPUTS else 0
    inputs = _all_inputs(lines and address_bits + lines, f"address_bits={address_bits}")
    names = [*(f"a{bit}" for bit in range(address_bits)), *(f"d{line}" for line in range(lines))]
    signature = stgp.signature("multiplexer", dict.fromkeys(names, bool), bool)

    def chosen(bits: tuple[bool, ...]) -> bool:
        return bits[address_bits + sum(bits[bit] << bit for bit in range(address_bits))]

    primitives = stgp.PrimitiveSet([and_, or_, not_, if_], signature=signature)
    return stgp.Problem.from_examples(primitives, [(bits, chosen(bits)) for bits in inputs])


# The signatures of the two fixed ADFs.
def _of_two(a: bool, b: bool) -> bool:
    raise NotImplementedError


def _of_three(a: bool, b: bool, c: bool) -> bool:
    raise NotImplementedError


def build_parity(
    bits: int = 5, adfs: bool | Literal["fixed", "evolving"] = False
) -> stgp.Problem[..., bool]:
    """Even parity, from and, or, nand and nor; with or without automatically defined functions."""
    inputs = _all_inputs(bits, f"bits={bits}")
    functions: list[Callable[..., bool]] = [] if adfs == "evolving" else [_of_two, _of_three]
    primitives = stgp.PrimitiveSet(
        [and_, or_, nand, nor],
        signature=stgp.signature("parity", {f"d{bit}": bool for bit in range(bits)}, bool),
        functions=functions if adfs else None,
        step_limit=20_000 if adfs else None,
    )
    return stgp.Problem.from_examples(primitives, [(row, sum(row) % 2 == 0) for row in inputs])


multiplexer = stgp.ProblemDefinition(build_multiplexer, presets={"default": {"generations": 300}})
parity = stgp.ProblemDefinition(build_parity, presets={"default": {"generations": 300}})
