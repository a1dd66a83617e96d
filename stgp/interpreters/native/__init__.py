"""The `native` interpreter: a set's primitives, compiled once into an interpreter of trees.

That machine code is a *kernel*, and a program is only data for it. It gives Python's answer, or
refuses to compile, or *hands back* one case to Python.

- `runner` and `cases` run programs on cases. `kernel` is the base of `cases`' kernel, and of those
  for `fitness=` functions, enumeration and the native entry.
- `lowering` encodes trees in the form that `layout` describes, and `linking` makes them runnable.
- `nodes` writes the function of each kind of node, with `callables`, `steps` and `overflow`.
- `statements` runs nodes of type `None` in one loop, where `control` finds that it can.
- `programs` writes the calls of a program, and `state_tables` packs a `StateTable`.
"""
