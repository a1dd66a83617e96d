"""Other processes and other machines. Who does a piece of work never changes its outcome."""
