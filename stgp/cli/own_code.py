"""The user's own functions, for the commands on tables. Code runs only when a flag asks for it."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from stgp.cli.fit_output import choice_of, declare_choice
from stgp.cli.problems import names_in_file
from stgp.trees.primitive import AnyPrimitive, Primitive

if TYPE_CHECKING:
    from stgp.tables import Model


@attrs.frozen
class OwnCode:
    """The globals of the file that --code names; none if that flag is absent."""

    names: Mapping[str, object]

    @staticmethod
    def of(args: argparse.Namespace) -> OwnCode:
        return OwnCode(names_in_file(args.code) if args.code else {})

    @property
    def primitives(self) -> list[AnyPrimitive]:
        return list(dict.fromkeys(v for v in self.names.values() if isinstance(v, Primitive)))

    def function(self, name: str) -> Callable[..., Any] | None:
        """The function of some name, unless there is none or it is a primitive."""
        found = self.names.get(name)
        return found if callable(found) and not isinstance(found, Primitive) else None


def declare_code(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--code", metavar="FILE", help="a Python file that defines primitives or a loss of your own"
    )


def declare_model(parser: argparse.ArgumentParser, has_choice: bool = True) -> None:
    """Add the arguments that `load_model` reads."""
    parser.add_argument("model", help="what `stgp fit` wrote with --out or --run")
    if has_choice:
        declare_choice(parser)
    declare_code(parser)
    parser.add_argument(
        "--trust", action="store_true", help="run the code of any own function in the model's file"
    )


def load_model(args: argparse.Namespace) -> Model:
    """The model that the arguments name. If a user's function is missing, only predicting fails."""
    from stgp.tables.model import inspect_model

    model = inspect_model(args.model, OwnCode.of(args).primitives, args.trust)
    return model if (choice := choice_of(args)) is None else model.choose(choice)
