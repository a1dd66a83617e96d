"""Markup and charts, in which users' text always stays text."""
