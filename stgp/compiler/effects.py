"""Decides whether a call that does not compile could change something that native code reads.

Such a call may be left to Python in a conditional branch, by handing back the cases that reach it.
That is wrong if it changes a global, since the other cases would still see the old value.
"""

from __future__ import annotations

import builtins
import types

import numpy as np

from stgp.compiler.absorbing import array_data
from stgp.compiler.clocks import ClockValue
from stgp.compiler.families import has_identity, is_library
from stgp.compiler.inference import GLOBAL
from stgp.compiler.kinds import METHOD, Identity, Kind
from stgp.compiler.unit import CompilationUnit
from stgp.compiler.values import REFUSED, Starred, Tagged, Unboxed, Value

_REFLECTIVE = {
    Identity(getattr(builtins, name))
    for name in ("eval", "exec", "globals", "vars", "delattr", "__import__")
}
"""The built-ins that can reach any global, whatever their arguments are."""


def may_reach_globals(unit: CompilationUnit, value: Value) -> bool:
    """Whether a callee or an argument leads to a mutable global, or to a user's code."""
    if isinstance(value, Tagged):
        return any(_leads_to_globals(unit, kind, set()) for kind in value.kinds)
    if isinstance(value, Unboxed) and value.family == METHOD:
        return may_reach_globals(unit, value.fields[1])
    if isinstance(value, Unboxed) and value.cls is np.ndarray:
        return _may_be_global_array(unit, value.family.detail)
    if isinstance(value, Unboxed) and value.cls is not types.FunctionType:
        return any(may_reach_globals(unit, field) for field in value.fields)
    if isinstance(value, Starred):
        return may_reach_globals(unit, value.items)
    # Any other is a closure or a generator, whose code may not have been examined.
    return value is not REFUSED and not isinstance(value, ClockValue)


def _leads_to_globals(unit: CompilationUnit, kind: Kind, seen: set[Kind]) -> bool:
    family = kind.family
    if isinstance(family.detail, Identity):
        target = family.detail.target
        is_users = callable(target) and not is_library(target)
        return is_users or isinstance(target, types.ModuleType) or family.detail in _REFLECTIVE
    if family.layout == "foreign":
        return not is_library(family.cls) or family.detail is complex
    if family.cls is np.ndarray:
        return _may_be_global_array(unit, family.detail)
    if family.cls in (types.FunctionType, types.GeneratorType):
        return True
    if has_identity(family) and unit.is_marked(kind.field(GLOBAL)):
        return True
    seen.add(kind.root)
    parts = (part for kinds in list(kind.root.fields.values()) for part in unit.read(kinds))
    return any(part not in seen and _leads_to_globals(unit, part, seen) for part in parts)


def _may_be_global_array(unit: CompilationUnit, element: object) -> bool:
    return unit.is_marked(array_data(unit, element).field(GLOBAL))
