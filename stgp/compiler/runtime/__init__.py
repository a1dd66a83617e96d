"""The runtime library: native forms of Python's built-ins and of common libraries.

Most forms are ordinary functions in the subset that compiles. They are compiled, not run, and
accept values of any class, as the built-ins do. A test of a value's class is folded where the class
is known, and the branch that it rules out is not compiled. A form's parameters have the original's
names, since callers may pass them by keyword.

`forms` has the decorators that register them, and `intrinsics` the low-level operations.
"""
