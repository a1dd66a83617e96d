"""The checks that keep a native draw from depending on anything outside the call."""

from __future__ import annotations

from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import by_kind
from stgp.compiler.forms import intrinsic
from stgp.compiler.memory import boxed, require_writable
from stgp.compiler.values import Value

_UNSEEDED = "it takes a seed from the operating system"


@intrinsic
def will_draw(code: Code, generator: Value) -> None:
    """Mark a generator as mutated, and refuse a global one. Call this before every draw."""

    def check(one: Value) -> None:
        record = boxed(code, one)
        if code.unit.is_only_global(record.kind):
            raise UnsupportedError(
                f"it changes a global `{one.cls.__name__}` by drawing from it "
                "(pass the generator in, or seed one inside the function)"
            )
        require_writable(code, record)

    by_kind(code, generator, check)


@intrinsic
def given_seed(code: Code, seed: Value) -> Value:
    """Return a seed, handing back if it is `None`, and refusing if it always is."""
    if seed.known is None:
        raise UnsupportedError(_UNSEEDED)
    return by_kind(code, seed, lambda one: code.hand_back(_UNSEEDED) if one.known is None else one)
