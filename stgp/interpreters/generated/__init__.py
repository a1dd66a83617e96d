"""The second tier of the `python` interpreter: a whole tree as one generated Python function.

`warm_up` decides when a program is worth it. `writer` writes the function with `syntax`, and
`inlining` rewrites the bodies of its primitives. The function assumes the classes of its values,
and `recovery` finishes a call in which an assumption fails.
"""
