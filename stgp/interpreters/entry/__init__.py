"""The *native entry*: a call of a `Program` from Python that goes straight to machine code.

It serves a `fitness=` function or a simulator that does not compile, but calls a program that does.
`router` decides when to compile a set's `kernel`. `forwarder` and `cpython` install that as the
program's C-level call, and `guards` checks on each call that no global has changed.
"""
