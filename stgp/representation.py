"""What a search needs of the set, or the sets, that its individuals are made from."""

from __future__ import annotations

import abc
import enum
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, cast

from stgp.errors import StgpError, brief
from stgp.grammar.codec import Decoder, Encoded
from stgp.grammar.parser import Parser
from stgp.population.individuals import Species
from stgp.storage import StrPath, read_document, write_document
from stgp.trees.expr import Expr
from stgp.trees.nodes import Constant

if TYPE_CHECKING:
    from stgp.checks.report import Report
    from stgp.primitive_set import PrimitiveSet

R = TypeVar("R")

AnySet: TypeAlias = "PrimitiveSet[Any, Any]"
OneForEach: TypeAlias = tuple[Expr[object] | str, ...]
"""An individual, given as a tree or its text for each set."""

_PROGRAM_FORMAT = 1


class Representation(abc.ABC, Generic[R]):
    """What the individuals of a search are made from: one primitive set, or several.

    An individual has one tree from each of `sets`, and is one `Expr[R]` as a whole. A
    `PrimitiveSet` is the case of one set, where the individual is the tree itself.
    """

    __slots__ = ()

    @property
    @abc.abstractmethod
    def sets(self) -> tuple[AnySet, ...]:
        """The set of each tree."""

    @property
    @abc.abstractmethod
    def species(self) -> Species:
        """For stgp's own use: how an individual is split into trees, and joined again."""

    @property
    @abc.abstractmethod
    def report(self) -> Report:
        """What the checks found. It prints as a page."""

    @property
    @abc.abstractmethod
    def step_limit(self) -> int | None:
        """`None` while a set has the default limit, and `with_step_limit` has not replaced it."""

    @abc.abstractmethod
    def with_step_limit(self, step_limit: int) -> Representation[R]:
        """A copy with another step limit in place of the default. It is not checked again."""

    @abc.abstractmethod
    def parse(self, text: str | Sequence[object]) -> Expr[R]:
        """The individual that some text, in any notation, or nested lists stand for."""

    @property
    @abc.abstractmethod
    def parsers(self) -> tuple[Parser, ...]:
        """For stgp's own use: the parser of each set."""

    def program(self, given: Expr[R] | str | OneForEach) -> Expr[R]:
        """An individual, refused unless each of its trees is a whole program of its set.

        It may be given as an `Expr`, as text, or as a tuple with a tree or text for each set.
        """
        if isinstance(given, str):
            return self.parse(given)
        parts = given if isinstance(given, tuple) else self._split(given)
        if len(parts) != len(self.sets):
            raise StgpError(
                f"A program has one tree from each set, which makes {len(self.sets)}, "
                f"but {brief(given)} has {len(parts)}."
            )
        trees = [
            parser(part) if isinstance(part, str) else part
            for parser, part in zip(self.parsers, parts, strict=True)
        ]
        for each, tree in zip(self.sets, trees, strict=True):
            each.grammar.check_program(tree)
        return cast(Expr[R], self.species.individual(trees))

    def _split(self, given: Expr[object]) -> tuple[Expr[object], ...]:
        has_root = isinstance(given, Expr) and given.node is self.species.root
        return given.children if has_root else (given,)

    def trees(self, expr: Expr[object]) -> Iterator[tuple[AnySet, Expr[Any]]]:
        """For stgp's own use: each set, with its tree in an individual."""
        return zip(self.sets, self.species.trees(expr), strict=True)

    def check_constants(self, expr: Expr[object]) -> None:
        """For stgp's own use: refuse a constant that its set could not have made, or read back."""
        for each, tree in self.trees(expr):
            each.grammar.check_constants(tree)

    def decode(self, encoded: Encoded) -> list[Expr[object]]:
        """For stgp's own use: the individuals that a worker was sent, or a checkpoint holds."""
        decoders = list(map(Decoder, self.parsers))
        if (root := self.species.root) is None:
            return decoders[0](encoded)
        return Decoder.under_root(root, decoders, encoded)

    def to_python(
        self,
        expr: Expr[R] | str | OneForEach,
        *,
        name: str | tuple[str, ...] | None = None,
        limits: bool = True,
    ) -> str:
        """The source of a module that defines each tree as a function.

        Args:
            expr: The program, or its text.
            name: The function's name, or one for each set. By default, the signature's.
            limits: Whether the function keeps the limits on steps, lengths and integers, and so
                raises wherever the program does. Without them it is plainer, and gives the same
                result wherever the program gives one.

        Raises:
            StgpError: A name is no identifier, or the program uses something that can be neither
                written out nor imported.

        Example:
            >>> def f(x: float) -> float: ...
            >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
            >>> print(primitives.to_python("mul(x, add(x, x))", limits=False), end="")
            # Evolved with stgp:
            #   mul(x, add(x, x))
            ...
            def f(x: float) -> float:
                return x * (x + x)
        """
        from stgp.interpreters.exports.module import to_python

        names = None if name is None else name if isinstance(name, tuple) else (name,)
        trees = self.trees(self.program(expr))
        return to_python([(tree, each.convention_for(tree)) for each, tree in trees], names, limits)

    @property
    def is_random(self) -> bool:
        """Whether any primitive asks for `rng`."""
        return any(
            p.signature.takes_rng for s in self.sets for p in s.grammar.vocabulary.primitives
        )

    def save(self, expr: Expr[R] | OneForEach, path: StrPath) -> None:
        """Write a program as JSON, with a description of what it is made from.

        Args:
            expr: The program.
            path: The file to write.

        Example:
            >>> def f(x: float) -> float: ...
            >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
            >>> primitives.save(primitives.parse("mul(x, x)"), "square.json")
            >>> primitives.load("square.json")
            <Expr[float] mul(x, x)>
        """
        self.check_constants(individual := self.program(expr))
        content = {
            "program": str(individual),
            "set": self.description,
            "constants": self.constant_digests(individual),
        }
        write_document(path, "program", _PROGRAM_FORMAT, content)

    def load(self, path: StrPath) -> Expr[R]:
        """Read the program that `save` wrote to a `path`.

        Raises:
            StgpError: If it is from another set, or its named constants had other values.
        """
        document = read_document(path, "program", _PROGRAM_FORMAT)
        self.require_same(document.get("set"), str(path))
        try:
            expr = self.parse(document.get("program", ""))
        except StgpError as error:
            raise type(error)(f"{path}: {error}") from None
        stored = document.get("constants")
        for name, now in self.constant_digests(expr).items():
            if isinstance(stored, dict) and stored.get(name, now) != now:
                raise StgpError(f"{path} is from another primitive set: {name} had another value.")
        return expr

    @property
    def labels(self) -> list[str]:
        """For stgp's own use: each set's suffix for names in a stored file, such as " in set 2"."""
        count = len(self.sets)
        return [f" in set {number}" if count > 1 else "" for number in range(1, count + 1)]

    @property
    def description(self) -> list[str]:
        """For stgp's own use: a line for each signature and member."""
        return [
            line + label
            for each, label in zip(self.sets, self.labels, strict=True)
            for line in each.grammar.vocabulary.description
        ]

    def require_same(self, description: object, source: str) -> None:
        """For stgp's own use: refuse a stored `description` that differs from this one's."""
        current = self.description
        stored = description if isinstance(description, list) else []
        differences = [
            *(f"only that set has {brief(line)}" for line in stored if line not in current),
            *(f"only this set has {brief(line)}" for line in current if line not in stored),
        ]
        if differences:
            raise StgpError(
                f"{source} is from another primitive set: {'; '.join(differences[:4])}."
            )

    def constant_digests(self, expr: Expr[object] | None = None) -> dict[str, str]:
        """For stgp's own use: a checksum of each constant whose text does not show its value.

        Those are the named constants and the enum members: of `expr` if it is given, or else of
        every program.
        """
        from stgp.interpreters.digests import digest

        used = (
            [each.grammar.usable for each in self.sets]
            if expr is None
            else [tree.nodes for tree in self.species.trees(expr)]
        )
        return {
            leaf.name + label: digest(leaf.value)
            for each, label, nodes in zip(self.sets, self.labels, used, strict=True)
            for leaf in (*each.grammar.vocabulary.constants, *nodes)
            if isinstance(leaf, Constant) and (leaf.named or isinstance(leaf.value, enum.Enum))
        }
