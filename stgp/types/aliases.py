"""The names that a user's code gives to types, for reports and messages.

Nothing that is stored or parsed uses them, so renaming an alias changes no file.
"""

from __future__ import annotations

import contextlib
import re
import types
from collections.abc import Iterable, Mapping
from typing import get_args, get_origin

import attrs

from stgp.errors import StgpError
from stgp.types.reading import ALIAS_CLASSES, read_type
from stgp.types.terms import Compound, Distinct, Instance, Type, type_variables


@attrs.frozen
class Aliases:
    """The alias of each type that has one.

    A type that has several is written in full, since any one of its names could mislead.
    """

    pairs: tuple[tuple[Type, str], ...] = ()

    @staticmethod
    def of(annotations: Iterable[object], namespace: Mapping[str, object]) -> Aliases:
        """The aliases in `namespace` that some annotations use, whether objects or strings."""
        pairs = []
        for name, alias in _aliases_in(annotations, namespace):
            with contextlib.suppress(StgpError):
                type_ = read_type(alias, name)
                # Another name for a plain class would rename every use of that class.
                if not type_variables(type_) and (not isinstance(type_, Instance) or type_.args):
                    pairs.append((type_, name))
        return Aliases(tuple(dict.fromkeys(pairs)))

    @staticmethod
    def joined(groups: Iterable[Aliases]) -> Aliases:
        """All the aliases of several groups."""
        return Aliases(tuple(dict.fromkeys(pair for group in groups for pair in group.pairs)))

    def over(self, others: Aliases) -> Aliases:
        """These aliases, with `others` as a fallback for the types that have none here."""
        named = dict(self.pairs)
        return Aliases((*self.pairs, *(pair for pair in others.pairs if pair[0] not in named)))

    def spell(self, type_: Type) -> str:
        """A type as an annotation, with an alias for each part of it that has one."""
        return str(self._with_aliases(type_))

    def _with_aliases(self, type_: Type) -> Type:
        """A type for printing only, in which each aliased part is a stand-in with that name."""
        names = [name for named, name in self.pairs if named == type_]
        if len(names) == 1:
            return Distinct(types.SimpleNamespace(__name__=names[0]), type_)
        if isinstance(type_, Compound):
            return attrs.evolve(type_, args=tuple(map(self._with_aliases, type_.args)))
        return type_


def _aliases_in(
    annotations: Iterable[object], namespace: Mapping[str, object]
) -> list[tuple[str, object]]:
    """The name and the value of each alias in some annotations, or in one of those aliases."""
    found: list[tuple[str, object]] = []
    parts, seen = list(annotations), set[int]()
    for part in parts:
        if id(part) in seen:
            continue
        seen.add(id(part))
        text = part if isinstance(part, str) else getattr(part, "__forward_arg__", "")
        parts += [namespace[word] for word in re.findall(r"\w+", text) if word in namespace]
        parts += part if isinstance(part, list) else get_args(part)
        if get_origin(part) is not None:
            names = [name for name, value in list(namespace.items()) if value is part]
            found += [(name, part) for name in names if name[:1].isupper()]
        elif isinstance(part, ALIAS_CLASSES):
            found.append((part.__name__, part))
    return found
