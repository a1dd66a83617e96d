"""The native forms of Python's built-ins and of common libraries.

Most are ordinary functions in the subset that compiles. They are only ever compiled, never run, and
are written for values of any class, as the built-ins are. A test of a value's class costs nothing
where the class is known, and what it rules out is not compiled.
"""
