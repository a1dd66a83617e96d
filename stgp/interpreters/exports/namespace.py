"""The top level of an exported module: what it imports, and what it defines."""

from __future__ import annotations

import builtins
import contextlib
import itertools
import keyword
import pkgutil
import re
import sys
import types
import unicodedata
from collections.abc import Container, Iterable

from stgp.trees.literals import WORDS
from stgp.trees.nodes import BRANCH

SCRIPTS = ("__main__", "__mp_main__", "__problem__")
"""The names of modules that cannot be imported, since that would run a user's script again."""
_PUBLIC = {"_operator": "operator", "_functools": "functools"}
_Imports = dict[tuple[str, str | None], str]
"""The name that each module, or each member of one, is imported under."""


def home_of(value: object) -> tuple[str, str] | None:
    """The module and the name by which a value can be imported; `None` if it is a script's."""
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    module = getattr(value, "__module__", None) or type(value).__module__
    if not isinstance(name, str) or module in SCRIPTS:
        return None
    for public in "stgp", _PUBLIC.get(module, module):
        with contextlib.suppress(ImportError, AttributeError, ValueError):
            if pkgutil.resolve_name(f"{public}:{name}") is value:
                return public, name
    return None


def identifiers(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """A distinct Python identifier for each of some labels, as close to the label as possible."""
    taken = [*reserved, *keyword.kwlist, *WORDS]
    count = len(taken)
    for label in names:
        letters = (
            c if f"a{c}".isidentifier() else "_"
            for c in unicodedata.normalize("NFKC", label.strip())
        )
        name = re.sub("^_+", "_", "".join(letters))
        if not name.isidentifier() or re.fullmatch(rf"{BRANCH}\d+", name):
            name = f"x{name}"
        while name in taken:
            name += "_"
        taken.append(name)
    return taken[count:]


class Namespace:
    """Gives each import and definition one name, which shadows no built-in and no other name."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.definitions: list[str] = []
        self._taken = set(reserved)
        self.hidden_builtins = frozenset(self._taken.intersection(dir(builtins)))
        """The built-ins that a parameter or a function of the module shadows."""
        self._taken.update(set(dir(builtins)) - {"_"})  # A console keeps its last result there.
        self._imports: _Imports = {}

    def __contains__(self, name: object) -> bool:
        return name in self._taken

    def fresh(self, wanted: str, unlike: Container[str] = ()) -> str:
        """Reserve and return a new name like `wanted`, which is also not in `unlike`."""
        wanted = unicodedata.normalize("NFKC", wanted)  # As Python reads a name.
        names = itertools.chain(
            [wanted, f"{wanted}_"], (f"{wanted}_{n}" for n in itertools.count(2))
        )
        free = (name for name in names if name not in self._taken and name not in unlike)
        name = next(name for name in free if not keyword.iskeyword(name))
        self._taken.add(name)
        return name

    def module(self, module: types.ModuleType, wanted: str) -> str:
        return self._imported(module.__name__, None, wanted)

    def member(self, module: str, path: str) -> str:
        """The source for a dotted `path` in a module, which is imported if need be."""
        if module == "builtins":
            is_hidden = path.partition(".")[0] in self.hidden_builtins
            return f"{self.module(builtins, module)}.{path}" if is_hidden else path
        first, dot, rest = path.partition(".")
        return self._imported(module, first, first) + dot + rest

    def _imported(self, module: str, member: str | None, wanted: str) -> str:
        if (module, member) not in self._imports:
            self._imports[module, member] = self.fresh(wanted)
        return self._imports[module, member]

    @property
    def imports(self) -> list[str]:
        """The lines that import all that has been referred to."""
        return _import_lines(self._imports)

    def import_groups(self, code: str) -> list[str]:
        """The imports that some code uses: those of the standard library, and then the others."""
        words = set(re.findall(r"\w+", code))
        groups: dict[bool, _Imports] = {True: {}, False: {}}
        for key, name in self._imports.items():
            if name.partition(".")[0] in words:
                groups[key[0].partition(".")[0] in sys.stdlib_module_names][key] = name
        return ["\n".join(_import_lines(group)) for group in groups.values() if group]


def _import_lines(imports: _Imports) -> list[str]:
    plain, members = [], dict[str, list[str]]()
    for (module, member), name in imports.items():
        alias = "" if name == (member or module) else f" as {name}"
        if member is None:
            plain.append(f"import {module}{alias}")
        else:
            members.setdefault(module, []).append(member + alias)
    froms = [f"from {module} import {', '.join(sorted(n))}" for module, n in members.items()]
    return sorted(plain) + sorted(froms)
