"""Random numbers, in the streams that NumPy and `random` give."""
