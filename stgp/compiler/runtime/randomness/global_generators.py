"""The functions of `random` and `numpy.random` that draw from the module's own generator.

Natively that generator belongs to the call, which must seed it before drawing. Its address is in a
word of the context, which is 0 until then. Python's own generator is neither read nor changed.
"""

from __future__ import annotations

import functools
import random
from collections.abc import Callable
from types import ModuleType

import attrs
import numpy as np

from stgp.compiler.attributes import read_attribute
from stgp.compiler.code import Code
from stgp.compiler.context import WRITES_GLOBAL, Failure, Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import branch
from stgp.compiler.forms import STAND_INS, Intrinsic, form_of
from stgp.compiler.memory import boxed
from stgp.compiler.runtime.randomness.legacy import blank_state
from stgp.compiler.runtime.randomness.standard import blank_random
from stgp.compiler.values import Value, of_kind


@attrs.frozen
class _GlobalGenerator:
    """A module's global generator. `blank` is the runtime function that makes one of its class."""

    module: ModuleType
    word: Word
    cls: type
    blank: Callable[[], object]

    def register(self) -> None:
        for name in self.module.__all__:
            if hasattr(self.cls, name):
                form_of(getattr(self.module, name))(Intrinsic(functools.partial(self._call, name)))

    def _call(self, name: str, code: Code, /, *args: Value, **keywords: Value) -> Value:
        if not hasattr(STAND_INS[self.cls], name):
            raise UnsupportedError(f"`{self.module.__name__}.{name}` has no native form")
        kinds = code.unit.kind_set(self.word.name)

        def make() -> None:
            generator = boxed(code, code.call(self.blank))
            code.unit.add(kinds, generator.kinds)
            code.set_word(self.word, generator.bits)

        is_unseeded = code.op("icmp eq", code.word(self.word), 0)
        if name == "seed":
            branch(code, is_unseeded, make, lambda: None)
        else:
            code.fail_if(is_unseeded, Failure.HANDED_BACK, code.unit.reason(WRITES_GLOBAL))
        if not (members := code.unit.read(kinds)):
            raise UnsupportedError(
                f"it draws from the global generator of `{self.module.__name__}`, "
                "which it never seeds"
            )
        generator = of_kind(members[0], code.word(self.word))
        return code.call(read_attribute(code, generator, name), *args, **keywords)


_GlobalGenerator(random, Word.STANDARD_GENERATOR, random.Random, blank_random).register()
_GlobalGenerator(np.random, Word.NUMPY_GENERATOR, np.random.RandomState, blank_state).register()
