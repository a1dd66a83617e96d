"""`ProblemDefinition`: a family of problems, with options and presets."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, cast

import attrs

from stgp.engine.settings import SearchOptions, overridden
from stgp.errors import StgpError, TypeMismatchError, brief, suggestion
from stgp.evaluation.problem import Problem
from stgp.signatures import signature_of
from stgp.trees.signature import MISSING, Hints
from stgp.types.reading import read_type
from stgp.types.terms import Type
from stgp.types.values import converter, is_instance


@attrs.frozen
class Option:
    """One of the keyword parameters of a definition's `build`."""

    type: Type
    default: object


@attrs.frozen(eq=False)
class ProblemDefinition:
    """A family of problems, with options and presets, for the command and for `experiment`.

    Args:
        build: A function that gives a `Problem`. Its annotated parameters are the options, and its
            docstring describes the problem.
        presets: For each name, values of options and of search settings. The preset called
            "default" applies when none is named.

    For stgp's own use: `options`.

    Example:
        >>> def f(n: int) -> int: ...
        >>> def build(power: int = 2) -> stgp.Problem:
        ...     primitives = stgp.PrimitiveSet([library.mul], signature=f)
        ...     return stgp.Problem.from_examples(primitives, [(n, n**power) for n in range(4)])
        >>> powers = stgp.ProblemDefinition(build, presets={"cube": {"power": 3, "population": 50}})
        >>> problem, settings = powers.prepare("cube", seed=1)
        >>> problem.score("mul(n, mul(n, n))").value, settings
        (0.0, {'population': 50, 'seed': 1})
    """

    build: Callable[..., Problem[..., Any]]
    presets: Mapping[str, Mapping[str, object]] = attrs.field(factory=dict, kw_only=True)
    options: Mapping[str, Option] = attrs.field(init=False, repr=False)

    @options.default
    def _options(self) -> dict[str, Option]:
        if not callable(self.build):
            raise StgpError(
                f"A definition takes a function that builds a problem, not {brief(self.build)}."
            )
        hints, options = Hints(self.build, "build"), {}
        for name, param in signature_of(self.build).parameters.items():
            where = f"The option {name!r}"
            if param.annotation is MISSING:
                raise StgpError(f"{where} has no annotation; write one, as in `{name}: int`.")
            options[name] = Option(
                read_type(hints.resolve(param.annotation, where), where), param.default
            )
        return options

    def __attrs_post_init__(self) -> None:
        for preset in self.presets.values():
            self._split(preset)

    @staticmethod
    def of(problem: Problem[..., Any]) -> ProblemDefinition:
        """The definition of one `problem`, with no options."""
        return ProblemDefinition(lambda: problem)

    @property
    def summary(self) -> str:
        """The first line of the docstring of `build`."""
        return (inspect.getdoc(self.build) or "").partition("\n")[0]

    def prepare(
        self, preset: str | None = None, /, **given: object
    ) -> tuple[Problem[..., Any], SearchOptions]:
        """The problem, and the keywords for `evolve`.

        Args:
            preset: The name of one of the `presets`.
            **given: Options and settings, which override the preset's.
        """
        if preset is not None and preset not in self.presets:
            raise StgpError(
                f"There is no preset {brief(preset)}. {suggestion(preset, self.presets)}"
            )
        options, preset_settings = self._split(self.presets.get(preset or "default", {}))
        given_options, given_settings = self._split(given)
        options |= given_options
        for name, option in self.options.items():
            if option.default is MISSING and name not in options:
                raise StgpError(f"The option {name!r} has no default, so it must be given.")
        problem: object = self.build(**options)
        if not isinstance(problem, Problem):
            raise StgpError(f"`build` must give a Problem, but it gave {brief(problem)}.")
        return problem, cast(SearchOptions, overridden(preset_settings, given_settings))

    def _split(self, given: Mapping[str, object]) -> tuple[dict[str, object], dict[str, object]]:
        """Divide keywords into the problem's options, which are type-checked, and settings."""
        options, settings = {}, {}
        for name, value in given.items():
            if name in self.options:
                type_ = self.options[name].type
                if not is_instance(value, type_):
                    raise TypeMismatchError(
                        f"The option {name!r} must be {type_}, but it is {brief(value)}."
                    )
                options[name] = converter(type_)(value)
            elif name in SearchOptions.__annotations__:
                settings[name] = value
            else:
                raise self.unknown(name)
        return options, settings

    def unknown(self, name: str) -> StgpError:
        """For stgp's own use: the error for a name that is neither an option nor a setting."""
        known = [*self.options, *SearchOptions.__annotations__]
        fix = f"The problem's options are: {', '.join(self.options) or 'none'}."
        if (nearest := suggestion(name, known)).startswith("Did you mean"):
            fix = nearest
        return StgpError(f"There is no option or setting {brief(name)}. {fix}")
