"""A program that Python calls often, written as one Python function."""
