"""What can be built from a set: its instantiated signatures, possibility tables and parser."""
