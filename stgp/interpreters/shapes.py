"""The code of the `python` interpreter's closures. No name or text of the user's goes into it."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from stgp.interpreters.bodies import gives_only_flags
from stgp.interpreters.convention import casts
from stgp.interpreters.semantics import Halt, Thunk, accept_result, declare
from stgp.trees.primitive import AnyPrimitive
from stgp.types.values import classes

CONSTANT, VARIABLE, BOUND, THUNK = "constant", "variable", "bound", "thunk"
_LEAVES = {CONSTANT: "given{}", VARIABLE: "frame.inputs[given{}]", BOUND: "frame.bound[given{}]"}


class Form(NamedTuple):
    """All that the code of a call depends on. It is a tuple because shapes are hashed often."""

    lazy: tuple[bool, ...]
    state: bool
    random: bool
    raises: bool
    unusual: str
    gives_float: bool


Shape: TypeAlias = tuple[Form | str, ...]
"""Some nodes in prefix order. A `THUNK` is a subtree that has a closure of its own."""

# Python compares integers of up to 30 bits fastest, and two comparisons faster than a chain.
_SMALL = "({0} <= 0x3FFFFFFF and {0} >= -0x3FFFFFFF)"
_USUAL = {
    type(None): "{0} is None",
    bool: "{0} is False or {0} is True",
    float: "type({0}) is float",
    int: f"type({{0}}) is int and {_SMALL}",
}


@functools.lru_cache(maxsize=4096)
def call_form(primitive: AnyPrimitive) -> Form:
    """`unusual` is a quick test for the results that `accept_result` might not leave alone."""
    signature = primitive.signature
    wanted = classes(signature.result)
    if bool in wanted and gives_only_flags(primitive):
        unusual = ""
    elif object in wanted or not {int, float, bool} & set(wanted):
        unusual = f"type({{0}}) is int and not {_SMALL}"
    else:
        unusual = f"not ({' or '.join(test for cls, test in _USUAL.items() if cls in wanted)})"
    lazy = tuple(param.lazy for param in signature.params)
    has_state, raises = signature.state is not None, bool(primitive.raises)
    return Form(lazy, has_state, signature.random, raises, unusual, wanted == (float,))


@functools.lru_cache(maxsize=1 << 14)
def factory(shape: Shape) -> Callable[..., Thunk]:
    """A function of a frame and of one value for each part of a shape, which gives a closure."""
    writer = _Writer(iter(enumerate(shape)))
    result = writer.value()
    writer.count_steps()
    source = "\n".join(
        [
            f"def factory(frame, {', '.join(f'given{n}' for n in range(len(shape)))}):",
            *(
                f" function{n} = given{n}.function"
                for n, part in enumerate(shape)
                if isinstance(part, Form)
            ),
            " def run():",
            *["  state = frame.inputs[0]"] * any(isinstance(p, Form) and p.state for p in shape),
            *(f"  {line}" for line in writer.lines),
            f"  return {result}",
            " return run",
        ]
    )
    scope: dict[str, Any] = {"Halt": Halt, "declare": declare, "accept_result": accept_result}
    scope["to_float"] = casts((float,), float)
    exec(compile(source, "<stgp closure>", "exec"), scope)
    made: Callable[..., Thunk] = scope["factory"]
    return made


class _Writer:
    def __init__(self, parts: Iterator[tuple[int, Form | str]]) -> None:
        self.lines: list[str] = []
        self._parts = parts
        self._steps = 0

    def count_steps(self) -> None:
        """Steps are counted together, just before anything happens that could be noticed."""
        if self._steps:
            self.lines += [
                f"frame.steps_left = left = frame.steps_left - {self._steps}",
                "if left < 0: raise Halt",
            ]
        self._steps = 0

    def value(self, lazy: bool = False) -> str:
        """Write the code of the next subtree, and give the expression that then holds its value."""
        n, part = next(self._parts)
        if lazy:
            return f"given{n}"
        self._steps += part != THUNK
        if isinstance(part, str) and part in _LEAVES:
            return _LEAVES[part].format(n)
        name = f"value{n}"
        if not isinstance(part, Form):
            self.count_steps()
            self.lines.append(f"{name} = given{n}()")
            return name
        args = (
            ["state"] * part.state
            + list(map(self.value, part.lazy))
            + ["rng=frame.rng"] * part.random
        )
        self.count_steps()
        call = f"{name} = function{n}({', '.join(args)})"
        guarded = [f"try: {call}", f"except given{n}.raises as error: declare(error); raise"]
        self.lines += guarded if part.raises else [call]
        if part.unusual:
            test, accepted = part.unusual.format(name), f"accept_result(given{n}, {name})"
            if part.gives_float:  # An item of an array is a NumPy scalar, so this is common.
                accepted = f"float({name}) if type({name}) in to_float else {accepted}"
            self.lines.append(f"if {test}: {name} = {accepted}")
        return name
