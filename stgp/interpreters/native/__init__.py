"""Compiles a set's own primitives, once, into one machine-code interpreter.

The rule that makes it safe: native code gives Python's answer, or refuses to compile, or *bails*
and hands that one case to Python.

Annotations are never trusted. Each value carries the classes that it may have, and a tag if there
are several; an operation is emitted for each class, and LLVM removes what cannot happen.
"""
