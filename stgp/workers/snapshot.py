"""Saving and restoring the variables of the user's code, for `Payload.running_here`."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Container, Iterable
from typing import Any

_MAX_NESTING = 2
_MAX_ITEMS = 1000
"""A larger container is not copied: it is unlikely to be where code caches a lock or a file."""


class Snapshot:
    """Shallow copies of the variables of some functions, classes and objects.

    Args:
        holders: The functions, classes and objects. Their globals, closures and attributes are
            copied, and so are the small lists and dicts among those.
        names: Only globals and class attributes with these names are copied.
    """

    def __init__(self, holders: Iterable[object], names: Container[str]) -> None:
        self._variables: list[tuple[Any, str, object]] = []
        """The owner of each (globals, a cell or a class), its name and its value."""
        self._containers: dict[int, tuple[Any, Any]] = {}
        """Each list or dict and its copy, by `id`."""
        for holder in holders:
            if isinstance(holder, types.FunctionType):
                self._add_function(holder, names)
            elif isinstance(holder, type):
                for name, value in vars(holder).items():
                    if name in names and not name.startswith("__"):
                        self._add_variable(holder, name, value)
            else:
                self._add_container(getattr(holder, "__dict__", None), _MAX_NESTING + 1)

    def restore(self) -> None:
        for owner, name, value in self._variables:
            if isinstance(owner, dict):
                owner[name] = value
            elif isinstance(owner, types.CellType) or vars(owner).get(name) is not value:
                setattr(owner, name, value)
        for container, copy in self._containers.values():
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(copy)

    def _add_function(self, function: types.FunctionType, names: Container[str]) -> None:
        for name, value in list(function.__globals__.items()):
            if name in names and not name.startswith("__"):
                self._add_variable(function.__globals__, name, value)
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # The cell is empty.
                self._add_variable(cell, "cell_contents", cell.cell_contents)
        for value in vars(function), *(function.__defaults__ or ()):
            self._add_container(value, _MAX_NESTING)

    def _add_variable(self, owner: object, name: str, value: object) -> None:
        self._variables.append((owner, name, value))
        self._add_container(value, _MAX_NESTING)

    def _add_container(self, value: Any, depth: int) -> None:
        is_small = type(value) in (dict, list) and len(value) <= _MAX_ITEMS
        if depth and is_small and id(value) not in self._containers:
            self._containers[id(value)] = value, value.copy()
            for item in value.values() if isinstance(value, dict) else value:
                self._add_container(item, depth - 1)
