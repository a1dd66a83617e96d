"""The options of a fit: their checks, and the form in which its folder stores them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from stgp.errors import StgpError, brief, require_integer, require_rate, suggestion
from stgp.runs import checked_seed
from stgp.storage import as_json_value
from stgp.tables import language
from stgp.tables.files.cells import exact_key
from stgp.tables.front import Choice, require_choice
from stgp.tables.own_functions import StoredFunction
from stgp.tables.search.specification import LOSSES, LossFunction, Nesting
from stgp.trees.primitive import AnyPrimitive

DEFAULT_SECONDS = 10.0
DEFAULT_SEARCH_ROWS = 20_000

Task: TypeAlias = Literal["regression", "classification"]
ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float]
Decision: TypeAlias = Literal["auto", "likeliest", "balanced"]
Units: TypeAlias = Mapping[str, str] | Literal[False]

_USER_SUPPLIED = "your own"
"""The key that marks a stored option as the user's code or data, which must be given again."""


def as_tuple(names: object) -> tuple[Any, ...]:
    """One name, or any iterable of them, as a tuple."""
    return tuple(names) if np.iterable(names) and not isinstance(names, str) else (names,)


def _functions(functions: Sequence[str | AnyPrimitive] | None) -> tuple[AnyPrimitive, ...]:
    return tuple(language.functions_named(None if functions is None else as_tuple(functions)))


def _workers(count: int | None) -> int | None:
    """As in scikit-learn, -1 stands for all cores."""
    return None if count == -1 else count


@attrs.frozen(kw_only=True, eq=False)
class FitOptions:
    """See `fit`, whose arguments these are."""

    targets: tuple[str, ...] = attrs.field(converter=as_tuple)
    sheet: str | None
    task: Task | None
    seed: int
    seconds: float | None
    generations: int | None
    population: int
    max_size: int
    functions: tuple[AnyPrimitive, ...] = attrs.field(converter=_functions)
    nesting: Nesting | None
    keep: tuple[str, ...] = attrs.field(converter=as_tuple)
    ignore: tuple[str, ...] = attrs.field(converter=as_tuple)
    weights: str | ArrayLike | None
    class_weight: ClassWeight | None
    decision: Decision
    loss: str | LossFunction
    units: Units | None
    pure_constants: bool
    choice: Choice
    hold_out: float
    search_rows: int
    workers: int | None = attrs.field(converter=_workers)

    def __attrs_post_init__(self) -> None:
        checked_seed(
            seed=self.seed,
            seconds=self.seconds,
            generations=self.generations,
            population=self.population,
            workers=self.workers,
        )
        require_integer("max_size", self.max_size, 7, 300)
        require_rate("hold_out", self.hold_out)
        require_integer("search_rows", self.search_rows, 10)
        require_choice(self.choice)
        if not self.targets:
            raise StgpError("Name at least one target.")
        if self.task not in (None, "regression", "classification"):
            raise StgpError(f"task must be regression or classification, not {brief(self.task)}.")
        if self.decision not in ("auto", "likeliest", "balanced"):
            raise StgpError(
                f"decision must be auto, likeliest or balanced, not {brief(self.decision)}."
            )
        if self.decision == "balanced" and self.class_weight is not None:
            raise StgpError(
                "Give either class_weight or a balanced decision; each favours rare classes."
            )
        if not callable(self.loss) and self.loss not in LOSSES:
            raise StgpError(
                f"There is no loss {brief(self.loss)}. {suggestion(str(self.loss), LOSSES)}"
            )
        if not isinstance(self.class_weight, Mapping | None) and self.class_weight != "balanced":
            raise StgpError(
                "class_weight must be 'balanced' or a weight for each class, not "
                f"{brief(self.class_weight)}."
            )
        if not isinstance(self.units, Mapping | None) and self.units is not False:
            raise StgpError(f"units must give a unit for each column, not {brief(self.units)}.")

    def stored(self) -> dict[str, Any]:
        """The options as JSON. The user's own loss and array of weights are only marked."""
        fields = attrs.asdict(self, recurse=False)
        fields["functions"] = [
            one.name
            if one in language.FUNCTIONS
            else {_USER_SUPPLIED: attrs.asdict(StoredFunction.of(one))}
            for one in self.functions
        ]
        if isinstance(self.class_weight, Mapping):
            fields["class_weight"] = {exact_key(key): n for key, n in self.class_weight.items()}
        if callable(self.loss):
            fields["loss"] = {_USER_SUPPLIED: getattr(self.loss, "__name__", "loss")}
        if not isinstance(self.weights, str | None):
            fields["weights"] = {_USER_SUPPLIED: "weights"}
        return {name: as_json_value(value) for name, value in fields.items()}

    def described(self) -> dict[str, Any]:
        """For the report page: the options that are set, with each function as its name."""
        names = [function.name for function in self.functions]
        fields = (self.stored() | {"functions": names}).items()
        return {name: value for name, value in fields if value not in (None, [])}

    @staticmethod
    def restored(
        stored: Mapping[str, Any],
        where: str,
        functions: Sequence[AnyPrimitive],
        loss: LossFunction | None,
        weights: ArrayLike | None,
    ) -> FitOptions:
        """The inverse of `stored`, given the user's own functions, loss and weights again."""
        fields, given = dict(stored), {function.name: function for function in functions}

        def function(one: str | Mapping[str, Any]) -> str | AnyPrimitive:
            if isinstance(one, str):
                return one
            own = StoredFunction(**one[_USER_SUPPLIED])
            if own.name not in given:
                raise StgpError(
                    f"{where} uses your own primitive {own.name}. Name its Python file with "
                    "--code, or pass it in `functions=`."
                )
            return own.checked(given[own.name], where)

        fields["functions"] = list(map(function, stored["functions"]))
        if name := own_loss_name(stored):
            if loss is None:
                raise StgpError(
                    f"{where} uses your own loss {name}. Name its Python file with --code, or "
                    "pass it as `loss=`."
                )
            fields["loss"] = loss
        if isinstance(stored["weights"], Mapping):
            if weights is None:
                raise StgpError(f"{where} was given an array of weights; pass it as `weights=`.")
            fields["weights"] = weights
        return FitOptions(**fields)


def own_loss_name(stored: Mapping[str, Any]) -> str | None:
    """The name of the user's own loss, if some stored options had one."""
    return stored["loss"][_USER_SUPPLIED] if isinstance(stored["loss"], Mapping) else None
