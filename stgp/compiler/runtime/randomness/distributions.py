"""The table of NumPy's scalar distributions.

Each entry is a predicate with NumPy's parameters and defaults, which says whether NumPy is sure to
accept some arguments. A draw with any others, such as a NaN, is handed back.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.forms import Intrinsic, inline
from stgp.compiler.memory import new_tuple
from stgp.compiler.runtime.intrinsics import index, raw_bits
from stgp.compiler.runtime.maths import to_float
from stgp.compiler.runtime.randomness.c_functions import c_distribution
from stgp.compiler.runtime.randomness.draws import draw
from stgp.compiler.scopes import materialised
from stgp.compiler.values import Value
from stgp.signatures import signature_of

_Check = Callable[..., object]
_Parameter = inspect.Parameter

_MAX_RATE = 1e18
_MAX_HYPERGEOMETRIC_COUNT = 10**9


@inline
def _is_non_negative(x: float) -> Any:
    """Whether a number is non-negative as NumPy requires, which excludes -0.0."""
    return x >= 0 and raw_bits(x) >= 0


CONTINUOUS: dict[str, _Check] = {
    "beta": lambda a, b: a > 0 and b > 0,
    "chisquare": lambda df: df > 0,
    "exponential": lambda scale=1.0: _is_non_negative(scale),
    "f": lambda dfnum, dfden: dfnum > 0 and dfden > 0,
    "gamma": lambda shape, scale=1.0: _is_non_negative(shape) and _is_non_negative(scale),
    "gumbel": lambda loc=0.0, scale=1.0: _is_non_negative(scale),
    "laplace": lambda loc=0.0, scale=1.0: _is_non_negative(scale),
    "logistic": lambda loc=0.0, scale=1.0: _is_non_negative(scale),
    "lognormal": lambda mean=0.0, sigma=1.0: _is_non_negative(sigma),
    "noncentral_chisquare": lambda df, nonc: df > 0 and _is_non_negative(nonc),
    "noncentral_f": lambda dfnum, dfden, nonc: dfnum > 0 and dfden > 0 and _is_non_negative(nonc),
    "normal": lambda loc=0.0, scale=1.0: _is_non_negative(scale),
    "pareto": lambda a: a > 0,
    "power": lambda a: a > 0,
    "rayleigh": lambda scale=1.0: _is_non_negative(scale),
    "standard_cauchy": lambda: True,
    "standard_exponential": lambda: True,
    "standard_gamma": lambda shape: _is_non_negative(shape),
    "standard_normal": lambda: True,
    "standard_t": lambda df: df > 0,
    "triangular": lambda left, mode, right: left <= mode <= right and left < right,
    "vonmises": lambda mu, kappa: _is_non_negative(kappa),
    "wald": lambda mean, scale: mean > 0 and scale > 0,
    "weibull": lambda a: _is_non_negative(a),
}
DISCRETE: dict[str, _Check] = {
    "geometric": lambda p: 0 < p <= 1,
    "logseries": lambda p: 0 <= p < 1,
    "negative_binomial": lambda n, p: 0 < p <= 1 and 0 < n < 1e9 and p > 1e-8,
    "poisson": lambda lam=1.0: _is_non_negative(lam) and lam < _MAX_RATE,
    "zipf": lambda a: a > 1,
}


def method(
    sample: object, is_valid: _Check, result: type = float, integers: Collection[str] = ()
) -> Intrinsic:
    """A method of a generator, which takes the parameters of `is_valid` and then `size`.

    Args:
        sample: Draws one number, given the generator and the parameters.
        is_valid: Says whether NumPy is sure to accept the parameters.
        result: `float` or `int`.
        integers: The names of the parameters that are integers. The others are floats.
    """
    parameters = list(signature_of(is_valid).parameters.values())
    size = _Parameter("size", _Parameter.POSITIONAL_OR_KEYWORD, default=None)
    signature = inspect.Signature([*parameters, size])

    def write(code: Code, generator: Value, /, *args: Value, **keywords: Value) -> Value:
        given = signature.bind(*args, **keywords).arguments
        values = [
            materialised(code, given.get(p.name) or code.literal(p.default)) for p in parameters
        ]
        converters = [code.static(index if p.name in integers else to_float) for p in parameters]
        return code.call(
            draw,
            generator,
            code.static(sample),
            code.static(is_valid),
            new_tuple(converters),
            new_tuple(values),
            given.get("size") or code.none,
            code.static(np.float64 if result is float else np.int64),
        )

    leading = [_Parameter(name, _Parameter.POSITIONAL_ONLY) for name in ("code", "generator")]
    vars(write)["__signature__"] = inspect.Signature([*leading, *parameters, size])
    return Intrinsic(write)


def library_method(name: str) -> Intrinsic:
    """The method for a distribution in one of the tables, which calls NumPy's C function."""
    result = float if name in CONTINUOUS else int
    return method(c_distribution(f"random_{name}", result), (CONTINUOUS | DISCRETE)[name], result)


def name_methods(stand_in: type) -> None:
    """Give each of a stand-in's intrinsics its name, so that refusals can quote it."""
    for name, member in vars(stand_in).items():
        if isinstance(member, Intrinsic):
            vars(member).setdefault("__name__", name)


_uniform = c_distribution("random_uniform", float)
_binomial = c_distribution("random_binomial", int)


@inline
def _sample_double(generator: Any) -> Any:
    return generator._bits._next_double()


@inline
def _sample_uniform(generator: Any, low: float, high: float) -> Any:
    return _uniform(generator, low, high - low)


@inline
def _sample_binomial(generator: Any, n: int, p: float) -> Any:
    return _binomial(generator, p, n)


def _is_interval(low: float = 0.0, high: float = 1.0) -> Any:
    return _is_non_negative(high - low) and math.isfinite(high - low)


def _is_valid_hypergeometric(ngood: int, nbad: int, nsample: int) -> bool:
    return (
        0 <= ngood < _MAX_HYPERGEOMETRIC_COUNT
        and 0 <= nbad < _MAX_HYPERGEOMETRIC_COUNT
        and 0 <= nsample <= ngood + nbad
    )


random = method(_sample_double, lambda: True)
uniform = method(_sample_uniform, _is_interval)
binomial = method(_sample_binomial, lambda n, p: n >= 0 and 0 <= p <= 1, int, ["n"])
hypergeometric = method(
    c_distribution("random_hypergeometric", int),
    _is_valid_hypergeometric,
    int,
    ["ngood", "nbad", "nsample"],
)
