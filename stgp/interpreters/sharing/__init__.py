"""Computing a costly subtree on arrays once, however many programs have it."""
