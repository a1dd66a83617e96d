"""Making instances of users' classes, and the methods that dataclasses and attrs generate.

Generated methods have no source to compile, so each is written here from what it means.
"""

from __future__ import annotations

import ast
import dataclasses
import dis
import functools
import inspect
import operator
import types
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from stgp.compiler.attributes import (
    call_method,
    find_member,
    read_attribute,
    write_attribute,
    write_own_attribute,
)
from stgp.compiler.binding import bind, or_default
from stgp.compiler.bodies import Body, body_of
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import is_named_tuple, is_plain_class
from stgp.compiler.flow import branch, by_kind
from stgp.compiler.forms import Intrinsic
from stgp.compiler.kinds import DOUBLE_STARRED, Family, tuple_family
from stgp.compiler.memory import fields_of, lift, new_record, new_tuple
from stgp.compiler.operators import binary, identical, truth
from stgp.compiler.scalars import Class, memoised
from stgp.compiler.scopes import settled
from stgp.compiler.values import Unboxed, Value
from stgp.signatures import signature_of

_COMPARISONS = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")


def construct(
    code: Code, cls: Class, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    if is_named_tuple(cls):
        given = bind(code, signature_of(cls.__new__), [code.none, *args], keywords)
        defaults = dict(
            zip(reversed(cls._fields), reversed(cls.__new__.__defaults__ or ()), strict=False)
        )
        fields = [
            or_default(code, given.get(name), functools.partial(lift, code, defaults.get(name)))
            for name in cls._fields
        ]
        return Unboxed(tuple_family(len(fields), cls), tuple([settled(code, f) for f in fields]))
    if not is_plain_class(cls):
        raise UnsupportedError(f"it calls `{cls.__name__}`, which has no native form")
    if inspect.isabstract(cls):
        code.type_error("makes an instance of an abstract class")
    family = Family(cls, "object")
    if cls is types.SimpleNamespace and not args and DOUBLE_STARRED not in keywords:
        code.unit.note_instance(family, keywords)
        return new_record(code, code.unit.kind(family), dict(keywords.items()))
    code.unit.note_instance(family, _Initialised(cls).names)
    instance = new_record(code, code.unit.kind(family), {})
    initialiser = find_member(code, cls, "__init__")
    assert initialiser is not None
    result = code.call(initialiser.value, instance, *args, **keywords)
    by_kind(
        code,
        result,
        lambda one: None if one.known is None else code.type_error("returns from `__init__`"),
    )
    return instance


class _Initialised:
    """`names` are the attributes that `__init__` is sure to assign before any could be read."""

    def __init__(self, cls: Class) -> None:
        self._cls = cls
        self.names: set[str] = set()
        hook = _owner(cls, "__setattr__")
        if hook is object or is_generated(vars(hook)["__setattr__"]):
            self._follow(cls.__mro__)

    def _follow(self, bases: Sequence[Class]) -> bool:
        """Follow the first `__init__` among some classes. Say whether its end was reached."""
        owner = next(base for base in bases if "__init__" in vars(base))
        function = vars(owner)["__init__"]
        if not isinstance(function, types.FunctionType):
            return owner is object
        if is_generated(function):
            fields = _fields(owner)
            if any(field.needs_instance for field in fields):
                return False
            if not all(self._assign(field.name) for field in fields if field.is_assigned):
                return False
            post = getattr(self._cls, _post_init_name(owner), None)
            return post is None or self._follow_body(post, ())
        return self._follow_body(function, bases[bases.index(owner) + 1 :])

    def _follow_body(self, function: object, later: Sequence[Class]) -> bool:
        if not isinstance(function, types.FunctionType) or not function.__code__.co_argcount:
            return False
        body = body_of(function)
        me = function.__code__.co_varnames[0]
        for node in body.syntax.statements:
            match node:
                case ast.Expr(
                    ast.Call(ast.Attribute(ast.Call(ast.Name("super"), []), "__init__")) as call
                ):
                    if not (
                        later
                        and self._is_safe([*call.args, *call.keywords], me, body)
                        and self._follow(later)
                    ):
                        return False
                case ast.Assign() | ast.AnnAssign(value=ast.expr()):
                    if not self._is_safe([node], me, body) or not all(
                        self._assign(body.mangled(target.attr))
                        for target in _attribute_targets(node, me)
                    ):
                        return False
                case _:
                    if not self._is_safe([node], me, body):
                        return False
        return True

    def _assign(self, name: str) -> bool:
        if not self._is_stored(name):
            return False
        self.names.add(name)
        return True

    def _is_stored(self, name: str) -> bool:
        member = inspect.getattr_static(self._cls, name, None)
        return isinstance(member, types.MemberDescriptorType) or not hasattr(
            type(member), "__set__"
        )

    def _is_safe(self, nodes: Sequence[ast.AST], me: str, body: Body) -> bool:
        """Whether some code neither returns nor lets anything see what is not yet assigned."""
        inner = [part for node in nodes for part in ast.walk(node)]
        harmless = {
            part.value
            for part in inner
            if isinstance(part, ast.Attribute)
            and (
                body.mangled(part.attr) in self.names
                or (isinstance(part.ctx, ast.Store) and self._is_stored(body.mangled(part.attr)))
            )
        } - {
            part.target.value
            for part in inner
            if isinstance(part, ast.AugAssign)
            and isinstance(part.target, ast.Attribute)
            and body.mangled(part.target.attr) not in self.names
        }
        return not any(
            isinstance(part, ast.Return)
            or (isinstance(part, ast.Name) and part.id in (me, "super") and part not in harmless)
            for part in inner
        )


def _attribute_targets(node: ast.Assign | ast.AnnAssign, me: str) -> list[ast.Attribute]:
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    flat = [
        t
        for target in targets
        for t in (target.elts if isinstance(target, ast.Tuple) else [target])
    ]
    return [
        t
        for t in flat
        if isinstance(t, ast.Attribute) and isinstance(t.value, ast.Name) and t.value.id == me
    ]


def _owner(cls: Class, name: str) -> Class:
    return next(base for base in cls.__mro__ if name in vars(base))


def is_generated(function: object) -> bool:
    """Whether dataclasses, attrs or namedtuple made a method."""
    if not isinstance(function, types.FunctionType):
        return False
    module, code = function.__globals__.get("__name__"), function.__code__
    return (
        code.co_filename.startswith(("<string>", "<attrs generated"))
        or module in ("attr._make", "dataclasses")
        or (module == "collections" and code.co_qualname.startswith("namedtuple."))
    )


_NO_DEFAULT = object()


@attrs.frozen
class _Field:
    """What matters here of a field of a dataclass or of an attrs class."""

    name: str
    parameter: str | None
    default: object
    factory: object
    converter: object = None
    needs_instance: bool = False
    is_stored: bool = True
    is_compared: bool = True
    is_ordered: bool = True
    is_hashed: bool = True

    @property
    def is_assigned(self) -> bool:
        has_value = self.parameter or self.factory or self.default is not _NO_DEFAULT
        return self.is_stored and bool(has_value)


def _fields(cls: Class) -> list[_Field]:
    if "__attrs_attrs__" in vars(cls):
        return [_attrs_field(cls, field) for field in attrs.fields(cls)]
    if "__dataclass_fields__" not in vars(cls):
        raise UnsupportedError(f"the source of a method of `{cls.__name__}` is missing")
    stored, parameters = dataclasses.fields(cls), signature_of(cls.__init__).parameters
    return [
        _Field(
            field.name,
            field.name if field.init else None,
            _NO_DEFAULT if field.default is dataclasses.MISSING else field.default,
            None if field.default_factory is dataclasses.MISSING else field.default_factory,
            is_stored=field in stored,
            is_compared=field.compare,
            is_ordered=field.compare,
            is_hashed=field.compare if field.hash is None else field.hash,
        )
        for field in cls.__dataclass_fields__.values()
        if field in stored or field.name in parameters
    ]


def _attrs_field(cls: Class, field: Any) -> _Field:
    if field.eq_key or field.order_key or hasattr(cls, "__attrs_pre_init__"):
        raise UnsupportedError(f"`{cls.__name__}` uses a hook of attrs that does not compile")
    factory = (
        getattr(field.default, "factory", None) if type(field.default) is attrs.Factory else None
    )
    return _Field(
        field.name,
        field.alias if field.init else None,
        _NO_DEFAULT if factory or field.default is attrs.NOTHING else field.default,
        factory,
        field.converter,
        needs_instance=bool(factory and field.default.takes_self),
        is_compared=field.eq,
        is_ordered=field.order,
        is_hashed=field.eq if field.hash is None else field.hash,
    )


def _post_init_name(cls: Class) -> str:
    return "__attrs_post_init__" if "__attrs_attrs__" in vars(cls) else "__post_init__"


@memoised
def generated_form(function: types.FunctionType, cls: Class) -> Intrinsic | None:
    """The form of a generated method, as it is called on an instance of a class."""
    for owner in cls.__mro__:
        for name, member in vars(owner).items():
            if member is not function:
                continue
            if name == "__init__":
                return Intrinsic(functools.partial(_initialise, owner), binds_arguments=True)
            if name == "__ne__":
                return Intrinsic(lambda code, a, b: code.call(object.__ne__, a, b))
            if name in _COMPARISONS:
                return Intrinsic(functools.partial(_compare, owner, name), is_outlined=True)
            if name == "__hash__" and "__attrs_attrs__" not in vars(owner):
                return Intrinsic(functools.partial(_hash, owner), is_outlined=True)
            if name == "__setattr__":
                return Intrinsic(functools.partial(_set_attribute, owner))
            if name == "_asdict":
                return Intrinsic(_as_dict)
            if name == "_replace":
                return Intrinsic(_replace)
    return None


def _initialise(owner: Class, code: Code, /, *args: Value, **keywords: Value) -> None:
    instance, given = args[0], bind(code, signature_of(owner.__init__), args, keywords)
    is_attrs, unstored = "__attrs_attrs__" in vars(owner), []
    is_direct = is_attrs or owner.__dataclass_params__.frozen
    for field in _fields(owner):
        with code.within(field.name):
            value = given.get(field.parameter or "")
            if field.factory or field.default is not _NO_DEFAULT:
                value = or_default(
                    code, value, functools.partial(_default_of, code, field, instance)
                )
            if value is not None and field.converter:
                value = code.call(lift(code, field.converter), value)
            if value is not None and field.is_stored:
                (write_own_attribute if is_direct else write_attribute)(
                    code, instance, field.name, value
                )
            elif value is not None:
                unstored.append(value)
    if is_attrs and any(field.validator for field in attrs.fields(owner)):
        raise UnsupportedError(f"the validators of `{owner.__name__}` do not compile")
    if hasattr(owner, _post_init_name(owner)):
        call_method(code, instance, _post_init_name(owner), *unstored)


def _default_of(code: Code, field: _Field, instance: Value) -> Value:
    if not field.factory:
        return lift(code, field.default)
    return code.call(lift(code, field.factory), *[instance] * field.needs_instance)


def _as_tuple(code: Code, instance: Value, names: Sequence[str]) -> Value:
    return new_tuple([read_attribute(code, instance, name) for name in names])


def _compare(owner: Class, name: str, code: Code, instance: Value, other: Value) -> Value:
    is_equality = name == "__eq__"
    names = [
        field.name
        for field in _fields(owner)
        if field.is_stored and (field.is_compared if is_equality else field.is_ordered)
    ]

    def compare(one: Value) -> Value:
        if one.cls is not instance.cls:
            return code.static(NotImplemented)
        if name == "__eq__" and not _compares_tuples(vars(owner)[name]):
            equal = functools.partial(_equal_fields, code, instance, one, names)
            is_one = "false" if attrs.has(owner) else identical(code, instance, one)
            return branch(code, is_one, lambda: code.literal(True), equal)
        tuples = _as_tuple(code, instance, names), _as_tuple(code, one, names)
        return binary(code, getattr(operator, name), *tuples)

    return by_kind(code, other, compare)


def _compares_tuples(method: types.FunctionType) -> bool:
    """Later versions of attrs and of dataclasses join one `==` for each field with `and`."""
    return any(step.opname == "BUILD_TUPLE" for step in dis.get_instructions(method))


def _equal_fields(code: Code, instance: Value, other: Value, names: Sequence[str]) -> Value:
    if not names:
        return code.literal(True)
    with code.within(names[0]):
        result = binary(
            code, operator.eq, *(read_attribute(code, x, names[0]) for x in (instance, other))
        )
    if len(names) == 1:
        return result
    rest = functools.partial(_equal_fields, code, instance, other, names[1:])
    return branch(code, truth(code, result), rest, lambda: result)


def _hash(owner: Class, code: Code, instance: Value) -> Value:
    names = [field.name for field in _fields(owner) if field.is_stored and field.is_hashed]
    return call_method(code, _as_tuple(code, instance, names), "__hash__")


def _set_attribute(owner: Class, code: Code, instance: Value, name: Value, value: Value) -> None:
    """That of a frozen class, or of an attrs class whose converters also run on assignment."""
    field = getattr(attrs.fields(owner), name.known, None) if attrs.has(owner) else None
    is_frozen = not attrs.has(owner) or "frozen" in owner.__setattr__.__name__
    if is_frozen or (field and (field.converter or field.validator or field.on_setattr)):
        code.hand_back(f"it assigns to `{name.known}`, which is frozen or has a hook")
    write_own_attribute(code, instance, name.known, value)


def _replace(code: Code, instance: Value, /, **changes: Value) -> Value:
    fields = dict(zip(instance.cls._fields, fields_of(code, instance), strict=True))
    return construct(code, instance.cls, (), fields | changes)


def _as_dict(code: Code, instance: Value) -> Value:
    cls: Any = instance.cls
    return code.call(dict, **dict(zip(cls._fields, fields_of(code, instance), strict=True)))
