"""Random functions, compiled and compared with Python: `python -m tests.fuzzing --help`."""
