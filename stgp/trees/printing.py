"""A tree as text.

A type is written after a name, as in `3<Window>` or `empty<int>`, only where a reader would
otherwise take it for another.
"""

import attrs

from stgp.trees.expr import Expr, Visitor
from stgp.trees.nodes import Call, Constant, Variable
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import Type, members, type_variables
from stgp.types.values import is_instance, type_of


def to_text(expr: Expr[object]) -> str:
    """The text that `PrimitiveSet.parse` reads back."""
    return expr.accept(_Printer(None))


def assumed_type(value: object, slot: Type | None) -> Type | None:
    """The type that a bare literal is taken to have in a slot."""
    natural = type_of(value)
    if slot is None or (natural is not None and Constant.of(value, natural).fits(slot)):
        return natural
    holders = [member for member in members(slot) if is_instance(value, member)]
    return holders[0] if len(holders) == 1 else None


def evident_slots(primitive: AnyPrimitive) -> list[Type | None]:
    """The type of each slot, unless it depends on the type variables that its argument decides."""
    declared = primitive.signature.params
    return [None if type_variables(param.type) else param.type for param in declared]


@attrs.frozen
class _Printer(Visitor[str]):
    slot: Type | None

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> str:
        head = node.name
        if node.type_args and node is not Call.inferred(
            node.primitive, [a.node.type for a in args]
        ):
            head += f"<{', '.join(map(str, node.type_args))}>"
        slots = evident_slots(node.primitive)
        texts = [arg.accept(_Printer(slot)) for arg, slot in zip(args, slots, strict=True)]
        return f"{head}({', '.join(texts)})" if texts else head

    def visit_constant(self, node: Constant) -> str:
        evident = node.named or node.type == assumed_type(node.value, self.slot)
        return node.name if evident else f"{node.name}<{node.type}>"

    def visit_variable(self, node: Variable) -> str:
        return node.name
