"""What `help` says of each public name, and the types that public signatures mention."""

import ast
import builtins
import doctest
import functools
import importlib
import inspect
import pydoc
import re
import sys
import typing

import attrs
import numpy as np
import numpy.typing
import pandas as pd
import pytest

import stgp
from stgp import library, operators, testing
from stgp.engine.settings import Settings
from stgp.trees.overloads import PrimitiveOptions
from stgp.typing import OptionsFor
from tests.reference import described, section

PARTS = "constants", "library", "operators", "synthesis", "tables", "testing", "typing"
MODULES = [stgp, *(importlib.import_module(f"stgp.{part}") for part in PARTS)]
PUBLIC = {f"{m.__name__}.{name}": getattr(m, name) for m in MODULES for name in m.__all__}
OWN_USE = "For stgp's own use: "


def has_own_docstring(name):
    """An alias, a group of primitives or a number cannot hold one, and a pure type needs none."""
    value = PUBLIC[name]
    is_class = inspect.isclass(value) and not typing.get_origin(value)
    is_only_a_type = name.startswith("stgp.typing.") or name == "stgp.tables.SympyExpr"
    return not is_only_a_type and (is_class or inspect.isfunction(value))


DOCUMENTED = [name for name in PUBLIC if has_own_docstring(name)]
STOCK = [name for name, value in PUBLIC.items() if isinstance(value, stgp.Primitive)]


def own_bases(cls):
    return [base for base in cls.__mro__ if base.__module__.startswith("stgp.")]


def own_use_names(cls):
    """The fields, and perhaps the constructor, that the docstrings of a class set apart."""
    texts = (base.__doc__ or "" for base in own_bases(cls))
    paragraphs = (part for text in texts for part in re.findall(rf"{OWN_USE}([^.]*)", text))
    return {name for part in paragraphs for name in re.findall(r"`(\w+)`", part)}


def fields(cls):
    """The annotation of each public field, and the module that it is written in.

    attrs makes a field of a cached property in a class with slots, and drops its docstring.
    """
    hidden = own_use_names(cls)
    return {
        name: (annotation, base.__module__)
        for base in own_bases(cls)
        for name, annotation in inspect.get_annotations(base).items()
        if not name.startswith("_") and name not in hidden and "ClassVar" not in str(annotation)
    }


def methods(cls):
    """The function behind each public method and property, and its docstring."""
    found = {}
    for base in reversed(own_bases(cls)):
        for name, member in vars(base).items():
            if isinstance(member, property | functools.cached_property):
                member = member.fget if isinstance(member, property) else member.func
            function = getattr(member, "__func__", member)
            is_public = not name.startswith("_") or name == "__call__"
            if (
                is_public
                and inspect.isfunction(function)
                and function.__module__.startswith("stgp.")
            ):
                inherited = found[name][1] if name in found else ""
                found[name] = function, inspect.cleandoc(function.__doc__ or inherited)
    return {name: entry for name, entry in found.items() if not entry[1].startswith(OWN_USE)}


def callables(value):
    """What a user calls: a function; or the constructor and the methods of a class."""
    if inspect.isfunction(value):
        return [value]
    is_built = inspect.isfunction(value.__init__) and "__init__" not in own_use_names(value)
    constructor = [value.__init__] if is_built and not is_protocol(value) else []
    return constructor + [function for function, _ in methods(value).values()]


def is_protocol(value):
    return typing.Protocol in getattr(value, "__bases__", ())


def words(text):
    return set(re.findall(r"\w+", text))


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstring_names_each_argument_and_field(name):
    value = PUBLIC[name]
    assert ">>>" in (value.__doc__ or "")
    if typing.is_typeddict(value):
        return  # Its keys are the keywords of a function, which has a test of its own.
    if inspect.isclass(value):
        texts = [base.__doc__ or "" for base in own_bases(value)]
        is_built = value.__init__ in callables(value)
        wanted = [*fields(value), *(inspect.signature(value).parameters if is_built else ())]
        assert [method for method, (_, doc) in methods(value).items() if not doc] == []
    else:
        texts, wanted = [value.__doc__], inspect.signature(value).parameters
    prose = "".join(text.partition(">>>")[0] for text in texts)
    assert set(wanted) - words(prose) - {"options", "settings"} == set()


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_module_describes_the_names_that_cannot_hold_a_docstring(module):
    rest = {n for n in module.__all__ if f"{module.__name__}.{n}" not in (*DOCUMENTED, *STOCK)}
    assert rest - words(module.__doc__) == set()


def test_each_stock_primitive_has_a_docstring():
    assert [name for name in STOCK if not PUBLIC[name].function.__doc__] == []


def examples():
    docstrings = {name: PUBLIC[name].__doc__ or "" for name in (*DOCUMENTED, *STOCK)}
    for name in DOCUMENTED:
        if inspect.isclass(PUBLIC[name]):
            docstrings |= {f"{name}.{m}": doc for m, (_, doc) in methods(PUBLIC[name]).items()}
    return {name: text for name, text in docstrings.items() if ">>>" in text}


EXAMPLES = examples()


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"stgp": stgp, "library": library, "operators": operators, "testing": testing}
    names |= {"np": np, "pd": pd, "__name__": "__main__"}
    test = doctest.DocTestParser().get_doctest(EXAMPLES[name], names, name, None, None)
    runner, report = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS), []
    assert runner.run(test, out=report.append).failed == 0, "".join(report)


def help_of(value):
    return pydoc.render_doc(value, renderer=pydoc.plaintext)


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (stgp.evolve, ["problem", *stgp.SearchOptions.__annotations__]),
        (stgp.Problem, ["primitives", "fitness", *OptionsFor.__annotations__]),
        (stgp.primitive, ["function", "args", "result", *PrimitiveOptions.__annotations__]),
    ],
)
def test_help_lists_each_keyword_and_no_other(function, keywords):
    listed = [name for names, _ in section(function, "Args") for name in names]
    assert sorted(listed) == sorted(keywords)
    assert set(keywords) <= words(help_of(function))


def test_help_gives_the_true_default_of_each_setting():
    assert attrs.fields_dict(Settings).keys() == stgp.SearchOptions.__annotations__.keys()
    for field in attrs.fields(Settings):
        if type(field.default) in (int, float, str):
            (said,) = re.findall(r'The default is "?(\w+)', described(stgp.evolve)[field.name])
            assert type(field.default)(said) == field.default, field.name


def test_help_of_a_primitive_is_about_that_primitive():
    @stgp.primitive(name="halved")
    def half(amount: float) -> float:
        """Half of an amount."""
        return amount / 2

    assert "halved(amount: float) -> float" in help_of(half)
    assert "Half of an amount." in help_of(half)
    assert "The sum `a + b`." in help_of(library.add)
    assert "larger tree" not in help_of(library.add)
    assert "larger tree" in help_of(stgp.Primitive)


def hidden_types(annotation, module):
    """The names in an annotation that neither a public module nor another library has."""
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        for node in ast.walk(ast.parse(annotation, mode="eval")):
            if isinstance(node, ast.Name):
                yield from hidden_in_name(node.id, module)
    elif any(annotation is value for value in PUBLIC.values()):
        return
    elif isinstance(annotation, list):
        for part in annotation:
            yield from hidden_types(part, module)
    elif (origin := typing.get_origin(annotation)) not in (None, typing.Literal):
        yield from hidden_types([origin, *typing.get_args(annotation)], module)
    elif is_protocol(annotation) and annotation.__name__.startswith("_"):
        return  # It only says what an argument must have, so nobody needs to name it.
    elif inspect.isclass(annotation) and annotation.__module__.startswith("stgp."):
        yield annotation.__name__


def hidden_in_name(name, module):
    namespace = vars(builtins) | vars(sys.modules[module])
    namesakes = [value for public, value in PUBLIC.items() if public.endswith(f".{name}")]
    if name not in namespace:  # It is imported only for type checkers, or is a module.
        return [] if namesakes or name.islower() else [name]
    if (value := namespace[name]) in namesakes or name in vars(numpy.typing):
        return []
    is_alias = isinstance(value, str) or typing.get_args(value)
    return [name] if is_alias else hidden_types(value, module)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_each_type_in_a_public_signature_can_be_imported(name):
    value = PUBLIC[name]
    annotations = list(fields(value).values()) if inspect.isclass(value) else []
    for function in map(inspect.unwrap, callables(value)):
        if function.__module__ not in sys.modules:
            continue  # Hypothesis wrote it, to stand for one that takes `draw` too.
        for overload in typing.get_overloads(function) or [function]:
            annotations += [(a, function.__module__) for a in overload.__annotations__.values()]
    assert {hidden for pair in annotations for hidden in hidden_types(*pair)} == set()


def test_a_type_that_cannot_be_imported_is_noticed():
    assert list(hidden_types("list[Grammar] | TypedValue", "stgp.primitive_set")) == [
        "TypedValue",
        "Grammar",
    ]
    assert list(hidden_types(list[Settings], "stgp")) == ["Settings"]
