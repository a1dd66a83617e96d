"""The public functions on top of `enumeration` and `deduction`: `enumerate_programs`, `solve`."""
