"""The HTML page that `stgp report` writes, for a run or for a fit of a table."""
