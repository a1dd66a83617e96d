"""Compiles a call of any value: a closure, method, native form, user's function or class."""

from __future__ import annotations

import functools
import types
import typing
from collections.abc import Callable, Mapping, Sequence

from stgp.compiler.attributes import as_instance_of, find_member, has_method
from stgp.compiler.binding import (
    MismatchError,
    bind,
    match_arguments,
    named_arguments,
    or_default,
    spread,
)
from stgp.compiler.bodies import FIRST_ITERABLE, Body, body_of
from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code
from stgp.compiler.construction import construct
from stgp.compiler.effects import may_reach_globals
from stgp.compiler.errors import NoNativeFormError, UnsupportedError, no_form_for_call
from stgp.compiler.expressions import keywords_of
from stgp.compiler.families import (
    described,
    has_contents,
    is_library,
    is_library_value,
    no_native_form,
)
from stgp.compiler.flow import by_kind, by_kinds
from stgp.compiler.forms import FORMS, STAND_INS, Intrinsic, find_form
from stgp.compiler.generators import GeneratorCall, can_inline, inline_body
from stgp.compiler.kinds import DOUBLE_STARRED, METHOD, Identity
from stgp.compiler.memory import fields_of, lift
from stgp.compiler.purity import is_pure
from stgp.compiler.records import generated_form, is_generated
from stgp.compiler.scopes import Closure, LocalScope
from stgp.compiler.subclasses import container_base
from stgp.compiler.values import REFUSED, Deferred, Starred, Tagged, Unboxed, Value
from stgp.compiler.versions import call_version
from stgp.signatures import signature_of

_Keywords = Mapping[str, Value]
_DESCRIPTORS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_INSTANCE_FIRST = signature_of(lambda instance, *args: None)


def invoke(code: Code, callee: Value, args: Sequence[Value], keywords: _Keywords) -> Value:
    """Write a call, for each kind that the callee may have, and return its result."""
    try:
        return by_kind(code, callee, lambda one: _invoke_one(code, one, args, keywords))
    except UnsupportedError:
        values = callee, *args, *keywords.values()
        if not code.position.is_runtime and any(may_reach_globals(code.unit, v) for v in values):
            code.function.may_change_globals = True
        raise


def _invoke_one(code: Code, callee: Value, args: Sequence[Value], keywords: _Keywords) -> Value:
    family = callee.family
    if isinstance(callee, Closure):
        defaults = dict(zip(callee.body.syntax.defaults, callee.defaults, strict=True))
        given = _bind_with_defaults(code, callee.body, args, keywords, defaults.__getitem__)
        return _call_body(code, callee.body, given, callee.scope)
    if isinstance(body := family.detail, Body):
        held = dict(
            zip([*body.captured, *body.syntax.defaults], fields_of(code, callee), strict=True)
        )
        return _call_body(
            code, body, held | _bind_with_defaults(code, body, args, keywords, held.__getitem__)
        )
    if family == METHOD:
        return _call_method(code, callee, args, keywords)
    if family.layout == "static":
        return _invoke_static(code, callee.known, args, keywords)
    if family.layout == "foreign":
        raise no_native_form(family, "calls")
    return _call_instance(code, callee, args, keywords)


def _call_method(code: Code, method: Value, args: Sequence[Value], keywords: _Keywords) -> Value:
    """Call a bound method.

    If methods of several classes were merged in one variable, their functions and instances are
    separate sets of kinds. The combinations that cannot occur are not compiled.
    """
    functions, instances = fields_of(code, method)
    is_mixed = len(functions.families) > 1 and len(instances.families) > 1

    def call(instance: Value, function: Value) -> Value:
        cls = instance.known if isinstance(instance.known, type) else instance.cls
        if is_mixed and not (
            has_method(cls, function.known) or has_method(instance.cls, function.known)
        ):
            code.hand_back("it calls a method that is not of its instance's class")
        return invoke(code, function, [instance, *args], keywords)

    return by_kinds(code, (instances, functions), call)


def _call_instance(code: Code, callee: Value, args: Sequence[Value], keywords: _Keywords) -> Value:
    member = find_member(code, callee.cls, "__call__")
    if member is None:
        code.type_error(f"calls {described(callee.family)}")
    if isinstance(member.value, _DESCRIPTORS):
        if callee.family.layout == "static":
            raise no_form_for_call(code.unit.name_of(callee.known))
        raise no_native_form(callee.family, "calls")
    return invoke(code, lift(code, member.value), [callee, *args], keywords)


def _invoke_static(code: Code, target: object, args: Sequence[Value], keywords: _Keywords) -> Value:
    """Call a Python object that is known while compiling."""
    form = code.unit.replacements.get(Identity(target)) or find_form(target)
    if form is not None and not _is_maths_on_library_value(target, args):
        return _call_form(code, form, args, keywords, target)
    if isinstance(target, Intrinsic):
        return _call_form(code, target, args, keywords, target)
    if isinstance(target, _DESCRIPTORS) and args:
        args = spread(code, _INSTANCE_FIRST, args, keywords)
        return by_kind(
            code, args[0], lambda one: _call_descriptor(code, target, [one, *args[1:]], keywords)
        )
    if is_pure(target) and callable(target):
        return call_back(code, target, args, keywords)
    if isinstance(target, types.FunctionType):
        return _call_function(code, target, args, keywords)
    if typing.is_typeddict(target):
        return invoke(code, code.static(dict), args, keywords)
    if isinstance(target, type) and type(target).__call__ is type.__call__:
        return construct(code, target, args, keywords)
    return _call_instance(code, code.static(target), args, keywords)


def _is_maths_on_library_value(target: object, args: Sequence[Value]) -> bool:
    """Whether a function of `math` is given a value such as a `Fraction`, which no form takes."""
    families = (family for arg in args if isinstance(arg, Tagged) for family in arg.families)
    return getattr(target, "__module__", None) == "math" and any(map(is_library_value, families))


def _call_form(
    code: Code, form: object, args: Sequence[Value], keywords: _Keywords, target: object
) -> Value:
    """Call the native form of `target`.

    If the arguments do not fit the form's parameters, a pure target is called back in Python.
    """
    if any(value is REFUSED for value in (*args, *keywords.values())):
        raise UnsupportedError
    if DOUBLE_STARRED in keywords and not (isinstance(form, Intrinsic) and form.binds_arguments):
        raise UnsupportedError("`**` on a dict compiles only in a call of your own code")
    try:
        if isinstance(form, Intrinsic):
            return _call_intrinsic(code, form, args, keywords)
        assert isinstance(form, types.FunctionType)
        body = body_of(form)
        given = match_arguments(code, body.syntax.signature, args, keywords)
    except MismatchError as error:
        if is_pure(target) and callable(target):
            return call_back(code, target, args, keywords)
        name = code.unit.name_of(target)
        raise NoNativeFormError(
            f"`{name}` has no native form for these arguments ({error})"
        ) from None
    defaults = {
        name: _default(code, body, name) for name in body.syntax.defaults if name not in given
    }
    return _call_body(code, body, defaults | given)


def _call_intrinsic(
    code: Code, form: Intrinsic, args: Sequence[Value], keywords: _Keywords
) -> Value:
    args = spread(code, form.signature, args, keywords)
    named_arguments(form.signature, args, keywords)
    if not form.is_outlined:
        return form.write(code, *args, **keywords) or code.none
    names, count = tuple(keywords), len(args)

    def write(inner: Code, values: Sequence[Value]) -> Value:
        named = dict(zip(names, values[count:], strict=True))
        return form.write(inner, *values[:count], **named) or inner.none

    return call_version(code, (form, names), [*args, *keywords.values()], write)


def _call_descriptor(
    code: Code,
    method: types.MethodDescriptorType | types.WrapperDescriptorType,
    args: Sequence[Value],
    keywords: _Keywords,
) -> Value:
    """Call an unbound method of a C class, such as `str.lower`. `args[0]` is the instance."""
    owner, name = method.__objclass__, method.__name__
    if not issubclass(args[0].cls, owner):
        code.type_error(f"calls `{owner.__name__}.{name}` on {described(args[0].family)}")
    cls, after = owner, None
    if has_contents(args[0].family) and owner is container_base(args[0].cls):
        cls = args[0].cls
        after = cls.__mro__[cls.__mro__.index(owner) - 1]
    member = find_member(code, cls, name, after)
    if member is not None and member.value is not method:
        instance = as_instance_of(code, args[0], member.owner if after else owner)
        return _call_form(code, member.value, [instance, *args[1:]], keywords, method)
    if is_pure(method):
        return call_back(code, method, args, keywords)
    raise NoNativeFormError(f"`{owner.__name__}.{name}` has no native form")


def _call_function(
    code: Code, function: types.FunctionType, args: Sequence[Value], keywords: _Keywords
) -> Value:
    if (wrapper := FORMS.get(Identity(function.__code__))) is not None:  # A library's decorator.
        return _call_form(code, wrapper, [code.static(function), *args], keywords, function)
    if is_generated(function) and function.__name__ == "_make" and len(args) == 2:
        return construct(code, args[0].known, [Starred(code.call(list, args[1]))], {})
    if is_generated(function) and args:

        def call_generated(instance: Value) -> Value:
            if (form := generated_form(function, instance.cls)) is None:
                raise UnsupportedError(
                    f"it calls `{function.__qualname__}`, which has no source or native form"
                )
            return _call_form(code, form, [instance, *args[1:]], keywords, function)

        return by_kind(code, args[0], call_generated)
    # `functools.total_ordering` adds functions such as `_gt_from_lt`, whose source does compile.
    is_derived_comparison = "_from_" in function.__code__.co_name
    if is_library(function) and not is_derived_comparison:
        raise no_form_for_call(code.unit.name_of(function))
    body = body_of(function)
    if body.is_runtime:
        return _call_form(code, function, args, keywords, _original_of(function))
    for name in "__code__", "__defaults__":
        code.unit.watchlist.read(
            (function, name, "own"), functools.partial(getattr, function, name)
        )
    given = _bind_with_defaults(code, body, args, keywords, functools.partial(_default, code, body))
    return _call_body(code, body, given)


def _bind_with_defaults(
    code: Code,
    body: Body,
    args: Sequence[Value],
    keywords: _Keywords,
    default: Callable[[str], Value],
) -> dict[str, Value]:
    """Return the value of each parameter of a user's function, with defaults filled in."""
    given = bind(code, body.syntax.signature, args, keywords)
    for name in body.syntax.defaults:
        with code.within(name):
            given[name] = or_default(code, given.get(name), functools.partial(default, name))
    if (rest := body.syntax.keywords_used_as_dict) is not None:
        with code.within(rest):
            given[rest] = code.call(dict, **keywords_of(code, given[rest]))
    return given


def _original_of(function: types.FunctionType) -> object:
    """Return the method of `str` that a runtime function implements, or else the function."""
    is_method = function.__qualname__.startswith(f"{STAND_INS[str].__name__}.")
    return getattr(str, function.__name__, function) if is_method else function


def _default(code: Code, body: Body, name: str) -> Value:
    function = body.function
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    pairs = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    values = dict(pairs) | (function.__kwdefaults__ or {})
    if name not in values:
        raise UnsupportedError(f"the defaults of `{body.name}` were changed")
    return lift(code, values[name])


def _call_body(
    code: Code, body: Body, given: Mapping[str, Value], outer: LocalScope | None = None
) -> Value:
    """Call a function whose parameters are bound: as a generator, inlined, or by a version."""
    if not body.is_runtime and FIRST_ITERABLE not in given:
        given = {name: _materialised_deeply(code, value, name) for name, value in given.items()}
    if body.syntax.yields:
        return GeneratorCall(body, given, outer)
    # A tiny function with no parameters is inlined, so that a container that it returns, such as
    # an empty list, gets a separate kind at each call site.
    is_factory = not given and len(body.syntax.statements) <= 2
    is_inlined = outer or body.is_inline or is_factory or code.unit.inlines_calls
    if is_inlined and can_inline(code, body):
        return inline_body(code, body, given, outer, then=functools.partial(_detached, code))
    if outer is not None:
        given = {**given, **{name: outer.capture(code, name) for name in body.captured}}
    names = sorted(given)

    def write(inner: Code, values: Sequence[Value]) -> Value:
        arguments = dict(zip(names, values, strict=True))
        return inline_body(inner, body, arguments, then=functools.partial(_detached, inner))

    try:
        return call_version(code, body, [given[name] for name in names], write)
    except UnsupportedError as error:
        if body.is_runtime or error.args:
            raise
        # The callee has recorded its own reasons and effects, so `invoke` need not suspect it.
        code.abandon_path(error)
        return REFUSED


def _materialised_deeply(code: Code, value: Value, *path: object) -> Value:
    """Materialise a value and its fields, since a user's code may use them more than once."""
    if isinstance(value, Deferred) and value is not REFUSED:
        with code.within(path):
            return value.materialise(code)
    if isinstance(value, Unboxed) and not value.is_known:
        fields = [
            _materialised_deeply(code, field, *path, at) for at, field in enumerate(value.fields)
        ]
        return Unboxed(value.struct, tuple(fields))
    return value


def _detached(code: Code, result: Value, scope: LocalScope) -> Value:
    """Return an inlined call's result in a form that no longer refers to that call's scope."""
    return _materialised_deeply(code, result, "detached") if _refers_to(result, scope) else result


def _refers_to(value: Value, scope: LocalScope) -> bool:
    """Whether a deferred value, or a part of it, refers to the variables of a scope."""
    match value:
        case Closure():
            return value.scope is scope
        case GeneratorCall():
            return value.outer is scope or any(_refers_to(v, scope) for v in value.given.values())
        case Unboxed():
            return any(_refers_to(field, scope) for field in value.fields)
    return False
