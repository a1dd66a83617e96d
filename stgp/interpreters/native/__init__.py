"""Compiles a set's own primitives, once, into one machine-code interpreter of trees: a *kernel*.

The rule that makes it safe: native code gives Python's answer, or refuses to compile, or hands that
one case back to Python.
"""
