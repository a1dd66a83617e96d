"""The *native entry*: a call of a `Program` from Python that goes straight to machine code."""
