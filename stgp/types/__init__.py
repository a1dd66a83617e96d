"""The type system. It knows nothing of trees.

`terms` represents types, and `reading` makes them from annotations. `subtyping` compares them,
`index` does so for many at once, and `inference` solves type variables. `values` tests run-time
values against them. `promises`, `units` and `quantities` add what Python's own types cannot say.
"""
