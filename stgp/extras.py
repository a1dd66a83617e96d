"""Checking for the optional packages, or extras, that only some features need."""

import importlib.util

from stgp.errors import StgpError


class MissingExtraError(StgpError, ImportError):
    """A feature needs a package that is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise `MissingExtraError` unless some modules, which an extra installs, can be imported."""
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise MissingExtraError(
            f"This needs {missing[0]}, from the `{extra}` extra of stgp-framework. In a clone of "
            f'stgp, run: pip install ".[{extra}]"'
        )
