"""The folder in which a run is kept. The docs describe its format."""
