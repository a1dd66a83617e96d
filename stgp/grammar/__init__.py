"""What can be built from a primitive set.

A `Vocabulary` lists the set's symbols, with generic primitives instantiated (`instances`) and units
derived (`units`). A `Grammar` adds the possibility tables (`tables`, `producible`), through which a
`Slot` says what may fill a place in a tree, in its `Scope`. `syntax` and `parser` read a program's
text, and `codec` stores many trees at once.
"""
