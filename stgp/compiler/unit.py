"""A compilation unit: the functions that become one LLVM module, and the tables that they share.

The unit drives type inference, by writing each stale function again until none is stale.
"""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import attrs

from stgp.compiler.context import FIRST_EXCEPTION, WRITES_GLOBAL
from stgp.compiler.errors import Place, Refusal, UnsupportedError, located_once
from stgp.compiler.inference import Inference
from stgp.compiler.ir import Module
from stgp.compiler.kinds import Family, Identity, Kind, KindSet, scalar_family, static_family
from stgp.compiler.scalars import Class
from stgp.compiler.values import Tagged, Value, of_kind
from stgp.compiler.watching import Watchlist

if TYPE_CHECKING:
    import decimal

    from stgp.compiler.code import Code

Invoke: TypeAlias = Callable[["Code", Value, Sequence[Value], Mapping[str, Value]], Value]

MAX_FUNCTIONS = 20_000
_MAX_PASSES = 200
_MAX_NESTED_WRITES = 5
"""How deeply new callees are written at once, from inside their callers.

Doing so makes a callee's result known on the caller's first pass, but uses Python's stack.
"""

_UNSETTLED = "the types of its values do not settle, as when iterators or closures nest without end"
_REFERENCE = re.compile(r"@function(\d+)\b")


@attrs.define(eq=False)
class Function:
    """One function of machine code.

    Attributes:
        number: Its index in the unit.
        write: Returns its assembly. It is called again whenever the function is stale.
        key: Identifies what it is a version of, such as the body of a Python function.
        creator: The function that first called it.
        result: The kinds that it may return.
        text: The assembly from the latest pass.
        first_place: The first line of a user's code that was written into it.
        passes: How many times it has been written.
        allocates: Whether it takes memory from the heap.
        callees: The functions that it calls, each with the line of the first call.
        conditional_callees: Those of them that it calls only in conditional branches.
        refusals: The parts of it that do not compile.
        may_change_globals: Whether one of those could change a global; see `effects`.
        recursive_callees: The callees that close a cycle. Calls of them count their depth.
    """

    number: int
    write: Callable[[Function], str]
    key: Hashable
    creator: Function | None
    result: KindSet = attrs.Factory(KindSet)
    text: str = ""
    first_place: Place | None = None
    passes: int = 0
    allocates: bool = False
    callees: dict[Function, Place | None] = attrs.Factory(dict)
    conditional_callees: set[Function] = attrs.Factory(set)
    refusals: list[Refusal] = attrs.Factory(list)
    may_change_globals: bool = False
    recursive_callees: set[Function] = attrs.Factory(set)

    @property
    def name(self) -> str:
        return f"@function{self.number}"

    def start_pass(self) -> None:
        """Forget what the previous pass found."""
        self.passes += 1
        self.callees, self.conditional_callees, self.refusals = {}, set(), []
        self.allocates = self.may_change_globals = False

    def ancestors(self) -> Iterator[Function]:
        """Yield this function, its creator, that one's creator, and so on."""
        found: Function | None = self
        while found is not None:
            yield found
            found = found.creator


@attrs.frozen
class ObjectConstant:
    """A Python object that code reads from the table of constants."""

    value: object
    kinds: KindSet


@attrs.frozen
class Callback:
    """A call that Python makes for native code. `keywords` name the last of the arguments."""

    function: Callable[..., object]
    name: str
    arguments: tuple[KindSet, ...]
    keywords: tuple[str, ...]
    result: KindSet
    is_fallback: bool
    """Whether it is only for the rare arguments that a native form leaves to Python."""

    def __call__(self, values: Sequence[object]) -> object:
        count = len(values) - len(self.keywords)
        return self.function(
            *values[:count], **dict(zip(self.keywords, values[count:], strict=True))
        )


class CompilationUnit(Inference):
    """Functions that are compiled together. `executable.new_unit` makes one.

    `invoke` is `calls.invoke`. It is passed in because the lower layers need it but cannot import
    it.
    """

    def __init__(self, invoke: Invoke) -> None:
        super().__init__()
        self.invoke = invoke
        self.module = Module()
        self.watchlist = Watchlist()
        self.exports: dict[str, Function] = {}
        self.constants: list[ObjectConstant] = []
        self.constant_numbers: dict[Hashable, int] = {}
        self.absorbed: dict[int, tuple[object, Kind]] = {}
        """The kind of each global object that has an identity, by its `id`."""
        self.callbacks: dict[Hashable, Callback] = {}
        self.foreign_samples: dict[Family, object] = {}
        """A value of each foreign family, on which to try a callback."""
        self.decimal_context: decimal.Context | None = None
        """The settings for callbacks, if any uses `Decimal`."""
        self.spellings: dict[Identity, ast.expr] = {}
        """The dotted names, such as `np.abs`, by which the user's code calls library functions."""
        self.exceptions: dict[type[BaseException], int] = {StopIteration: FIRST_EXCEPTION}
        self.reasons: dict[str, int] = {"it reaches code that did not compile": 0, WRITES_GLOBAL: 1}
        """Why a call may be handed back, each with its number."""
        self.replacements: dict[Hashable, object] = {}
        """The forms that this unit compiles in place of some functions, by their `Identity`."""
        self.inlines_calls = False
        """Whether a user's functions are written into their callers, as vectorising needs."""
        self.is_unchecked = False
        """Whether all its functions are compiled as if marked with `forms.unchecked`."""
        self.is_optimised = True
        """Without LLVM's optimiser, code is compiled sooner and runs more slowly."""
        self.versions: dict[Hashable, dict[Hashable, Function]] = {}
        """For each key, such as a function's body, its versions by their argument shapes."""
        self._functions: list[Function] = []
        self._scalar_kinds: dict[Class, Kind] = {}
        self._statics: dict[int, tuple[object, Tagged]] = {}
        self._sites: dict[Hashable, int] = {}
        self._writing: list[Function] = []

    def site(self, *path: Hashable) -> int:
        """Return a number for a place in the code, which is the same on every pass."""
        return self._sites.setdefault(path, len(self._sites))

    def scalar_kind(self, cls: Class) -> Kind:
        if cls not in self._scalar_kinds:
            self._scalar_kinds[cls] = self.kind(scalar_family(cls))
        return self._scalar_kinds[cls]

    def static(self, target: object) -> Tagged:
        """Return the value for a compile-time object, such as a function or a class."""
        if id(target) not in self._statics:
            self._statics[id(target)] = target, of_kind(self.kind(static_family(target)))
        return self._statics[id(target)][1]

    def name_of(self, function: object) -> str:
        """Name a library's function or class as the user wrote it, or else with its module."""
        if (spelling := self.spellings.get(Identity(function))) is not None:
            return ast.unparse(spelling)
        name = str(getattr(function, "__qualname__", getattr(function, "__name__", "a function")))
        module = str(getattr(function, "__module__", None) or "stgp").lstrip("_")
        needs_no_module = getattr(builtins, name, None) is function or "." in name
        return name if needs_no_module or module.partition(".")[0] == "stgp" else f"{module}.{name}"

    def reason(self, text: str) -> int:
        """Return the number of a reason for handing back."""
        return self.reasons.setdefault(text, len(self.reasons))

    def exception_tag(self, cls: type[BaseException]) -> int:
        if cls not in self.exceptions:
            self.exceptions[cls] = FIRST_EXCEPTION - len(self.exceptions)
            self.notify("exceptions")
        return self.exceptions[cls]

    def exception_tags(self, caught: tuple[type[BaseException], ...]) -> list[int]:
        """Return the tags of the exceptions, raised anywhere in the unit, that `caught` matches."""
        self.depend_on("exceptions")
        return [tag for cls, tag in self.exceptions.items() if issubclass(cls, caught)]

    def new_function(self, write: Callable[[Function], str], key: Hashable = None) -> Function:
        if len(self._functions) == MAX_FUNCTIONS:
            raise UnsupportedError(f"it needs more than {MAX_FUNCTIONS:,} native functions")
        creator = self._writing[-1] if self._writing else None
        self._functions.append(function := Function(len(self._functions), write, key, creator))
        self.stale[function] = None
        return function

    def export(self, name: str, write: Callable[[Function], str]) -> None:
        """Add a function whose address `Executable.address` can look up by name."""
        self.exports[name] = self.new_function(write)

    def prepare(self, function: Function) -> None:
        """Write a new callee now, if the nesting allows, so that its result kinds are known."""
        if not function.passes and len(self._writing) < _MAX_NESTED_WRITES:
            self._write(function)

    def write_stale_functions(self) -> None:
        """Write functions until none is stale."""
        while self.stale:
            while self.stale:
                # Callees are made after their callers, so this finishes a callee first.
                stale = (reader for reader in self.stale if isinstance(reader, Function))
                self._write(max(stale, key=lambda function: function.number))
            self._find_recursion()

    def _write(self, function: Function) -> None:
        self._writing.append(function)
        self.reader = function
        try:
            for _ in range(2):  # The first pass over a loop rarely settles it.
                if function in self.stale:
                    del self.stale[function]
                    function.start_pass()
                    if function.passes > _MAX_PASSES:
                        function.refusals.append(Refusal(_UNSETTLED, function.first_place))
                    else:
                        function.text = function.write(function)
        finally:
            self._writing.pop()
            self.reader = self._writing[-1] if self._writing else None

    def reachable(self, roots: Iterable[Function]) -> list[Function]:
        """Return some functions and all that they call, callees first."""
        order: list[Function] = []
        seen: set[Function] = set()
        path: list[tuple[Function | None, Iterator[Function]]] = [(None, iter(roots))]
        while path:
            function, callees = path[-1]
            if (callee := next((c for c in callees if c not in seen), None)) is not None:
                seen.add(callee)
                path.append((callee, iter(callee.callees)))
            else:
                path.pop()
                order += [function] if function else []
        return order

    def _find_recursion(self) -> None:
        """Mark one call in each cycle of calls as recursive, and its caller as stale."""
        finished: set[Function] = set()
        for function in self.reachable(self.exports.values()):
            for callee in function.callees:
                if callee not in finished and callee not in function.recursive_callees:
                    function.recursive_callees.add(callee)
                    self.stale[function] = None
            finished.add(function)

    def fatal_refusals(self, roots: Collection[Function]) -> list[str]:
        """Return the `refusals` that handing back does not cover.

        It covers a missing native form in a conditional branch, or in a function that is called
        only from such branches, unless code that did not compile could change a global.
        """
        if any(function.may_change_globals for function in self.reachable(roots)):
            return self.refusals(roots)
        always_called = set(roots)
        for function in (queue := list(roots)):
            new = function.callees.keys() - function.conditional_callees - always_called
            always_called |= new
            queue += new

        def is_fatal(function: Function, refusal: Refusal) -> bool:
            is_always_reached = function in always_called and not refusal.is_conditional
            return is_always_reached or not refusal.can_hand_back

        return self.refusals(roots, is_fatal)

    def refusals(
        self,
        roots: Iterable[Function],
        is_wanted: Callable[[Function, Refusal], bool] = lambda *_: True,
    ) -> list[str]:
        """Return the reasons why some functions, or their callees, do not compile.

        A refusal inside the runtime library is reported at the user's line that led to it. A reason
        that applies in several places is given once.
        """
        places: dict[Function, Place | None] = dict.fromkeys(roots)
        reasons: dict[str, list[Place | None]] = {}
        for function in (queue := list(places)):
            for refusal in function.refusals:
                if is_wanted(function, refusal):
                    reasons.setdefault(refusal.reason, []).append(refusal.place or places[function])
            for callee, place in function.callees.items():
                if callee not in places:
                    places[callee] = place or places[function]
                    queue.append(callee)
        return [located_once(reason, found) for reason, found in reasons.items()]

    def assembly(self) -> str:
        """Return the whole module. Functions whose assembly is identical are defined once."""
        exported = {function: f"@{name}" for name, function in self.exports.items()}
        names: dict[int, str] = {function.number: name for function, name in exported.items()}
        definitions: dict[str, str] = {}

        def name_of(reference: re.Match[str]) -> str:
            return names.setdefault(int(reference[1]), f"@f{len(names)}")

        for function in self.reachable(self.exports.values()):
            if function.number in names or function in function.callees:  # Exported or recursive.
                text = _REFERENCE.sub(name_of, function.text)
                definitions[text] = names[function.number]
            else:  # Leave out its name, so that identical definitions compare equal.
                text = _REFERENCE.sub(name_of, function.text.replace(function.name + "(", "@(", 1))
                names[function.number] = definitions.setdefault(text, f"@f{len(names)}")
        texts = (text.replace("@(", f"{name}(", 1) for text, name in definitions.items())
        return "\n".join([*texts, *self.module.footer()])
