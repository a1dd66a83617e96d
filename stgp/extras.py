"""Packages that only some features need."""

import importlib.util

from stgp.errors import StgpError


class MissingExtraError(StgpError, ImportError):
    """A feature needs a package that is not installed."""


def has(*modules: str) -> bool:
    return all(importlib.util.find_spec(module) is not None for module in modules)


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if not has(module)]:
        raise MissingExtraError(
            f"This needs {missing[0]}, from the `{extra}` extra of stgp-framework. In a clone of "
            f'stgp, run: pip install ".[{extra}]"'
        )
