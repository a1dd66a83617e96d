"""Compiles calls of users' classes, and finds which attributes `__init__` is sure to assign.

Reading such an attribute needs no test for `MISSING`.
"""

from __future__ import annotations

import ast
import functools
import inspect
import types
from collections.abc import Hashable, Iterator, Mapping, Sequence

from stgp.compiler.attributes import find_member
from stgp.compiler.attrs_hooks import has_hooks
from stgp.compiler.binding import bind, or_default
from stgp.compiler.bodies import Body, body_of
from stgp.compiler.code import Code
from stgp.compiler.errors import NoNativeFormError, no_form_for_call
from stgp.compiler.families import is_library, is_named_tuple, is_plain_class, no_native_form
from stgp.compiler.flow import by_kind
from stgp.compiler.kinds import DOUBLE_STARRED, Family, tuple_family
from stgp.compiler.memory import lift, new_record
from stgp.compiler.records import declared_fields, is_generated, post_init_name
from stgp.compiler.scalars import Class
from stgp.compiler.scopes import materialised
from stgp.compiler.subclasses import CONTENTS, container_base
from stgp.compiler.values import Unboxed, Value
from stgp.signatures import signature_of


def construct(
    code: Code, cls: Class, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    """Write `cls(*args, **keywords)`, and return the new instance."""
    if is_named_tuple(cls):
        given = bind(code, signature_of(cls.__new__), [code.none, *args], keywords)
        defaults = dict(
            zip(reversed(cls._fields), reversed(cls.__new__.__defaults__ or ()), strict=False)
        )
        fields = [
            or_default(code, given.get(name), functools.partial(lift, code, defaults.get(name)))
            for name in cls._fields
        ]
        return Unboxed(
            tuple_family(len(fields), cls), tuple([materialised(code, f) for f in fields])
        )
    if not is_plain_class(cls):
        if not is_library(cls):
            raise no_native_form(Family(cls, "foreign"))
        raise no_form_for_call(code.unit.name_of(cls))
    if inspect.isabstract(cls):
        code.type_error("makes an instance of an abstract class")
    family = Family(cls, "object")
    if cls is types.SimpleNamespace and not args and DOUBLE_STARRED not in keywords:
        code.unit.note_instance(family, keywords)
        return new_record(code, code.unit.kind(family), dict(keywords.items()))
    contents: dict[Hashable, Value] = {}
    if (container := container_base(cls)) is tuple:
        if cls.__init__ is not object.__init__:
            raise NoNativeFormError(f"`{cls.__name__}` is a tuple with an `__init__`")
        contents[CONTENTS], args = code.call(tuple, *args), ()
    elif container is not None:
        contents[CONTENTS] = code.call(container)
    code.unit.note_instance(family, {*_InitAnalysis(cls).names, *contents})
    instance = new_record(code, code.unit.kind(family), contents)
    initialiser = find_member(code, cls, "__init__")
    assert initialiser is not None
    result = code.call(initialiser.value, instance, *args, **keywords)
    by_kind(
        code,
        result,
        lambda one: None if one.known is None else code.type_error("returns from `__init__`"),
    )
    return instance


class _InitAnalysis:
    """Analyses a class's `__init__`. `names` are the attributes that it assigns before any read."""

    def __init__(self, cls: Class) -> None:
        self._cls = cls
        self.names: set[str] = set()
        hook = _owner(cls, "__setattr__")
        if hook is object or is_generated(vars(hook)["__setattr__"]):
            self._follow(cls.__mro__)

    def _follow(self, bases: Sequence[Class]) -> bool:
        """Analyse the first `__init__` among some classes.

        Return whether the analysis got to its end.
        """
        owner = next(base for base in bases if "__init__" in vars(base))
        function = vars(owner)["__init__"]
        if not isinstance(function, types.FunctionType):
            return owner is object
        if is_generated(function):
            fields = declared_fields(owner)
            if any(field.needs_instance for field in fields):
                return False
            if not all(self._assign(field.name) for field in fields if field.is_assigned):
                return False
            post = getattr(self._cls, post_init_name(owner), None)
            return post is None or self._follow_body(post, ())
        return self._follow_body(function, bases[bases.index(owner) + 1 :])

    def _follow_body(self, function: object, later: Sequence[Class]) -> bool:
        """Analyse a function's statements. `later` are the classes that `super()` would search."""
        if not isinstance(function, types.FunctionType) or not function.__code__.co_argcount:
            return False
        if has_hooks(self._cls):  # They may read a field before the function assigns it.
            return False
        body = body_of(function)
        self_name = function.__code__.co_varnames[0]
        for node in body.syntax.statements:
            match node:
                case ast.Expr(
                    ast.Call(ast.Attribute(ast.Call(ast.Name("super"), []), "__init__")) as call
                ):
                    is_safe = self._is_safe([*call.args, *call.keywords], self_name, body)
                    can_continue = is_safe and bool(later) and self._follow(later)
                case ast.Assign() | ast.AnnAssign(value=ast.expr()):
                    names = map(body.mangled, _assigned_attributes(node, self_name))
                    can_continue = self._is_safe([node], self_name, body) and all(
                        map(self._assign, names)
                    )
                case _:
                    can_continue = self._is_safe([node], self_name, body)
            if not can_continue:
                return False
        return True

    def _assign(self, name: str) -> bool:
        if not self._is_stored(name):
            return False
        self.names.add(name)
        return True

    def _is_stored(self, name: str) -> bool:
        """Whether assigning an attribute stores it, and does not run a descriptor such as a
        property.
        """
        member = inspect.getattr_static(self._cls, name, None)
        return isinstance(member, types.MemberDescriptorType) or not hasattr(
            type(member), "__set__"
        )

    def _is_safe(self, nodes: Sequence[ast.AST], self_name: str, body: Body) -> bool:
        """Whether some code neither returns nor may read an unassigned field of `self`."""
        inner = [part for node in nodes for part in ast.walk(node)]
        updated = {part.target for part in inner if isinstance(part, ast.AugAssign)}

        def is_harmless(access: ast.Attribute) -> bool:
            name = body.mangled(access.attr)
            only_writes = isinstance(access.ctx, ast.Store) and access not in updated
            return name in self.names or (only_writes and self._is_stored(name))

        harmless = {
            part.value for part in inner if isinstance(part, ast.Attribute) and is_harmless(part)
        }
        return not any(
            isinstance(part, ast.Return)
            or (
                isinstance(part, ast.Name)
                and part.id in (self_name, "super")
                and part not in harmless
            )
            for part in inner
        )


def _assigned_attributes(node: ast.Assign | ast.AnnAssign, self_name: str) -> Iterator[str]:
    """Yield each `name` for which a statement assigns `self.name`."""
    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
        for part in target.elts if isinstance(target, ast.Tuple) else [target]:
            match part:
                case ast.Attribute(ast.Name(owner), name) if owner == self_name:
                    yield name


def _owner(cls: Class, name: str) -> Class:
    return next(base for base in cls.__mro__ if name in vars(base))
