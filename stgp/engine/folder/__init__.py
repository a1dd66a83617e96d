"""The folder in which a run is saved. docs/formats.md describes its files."""
