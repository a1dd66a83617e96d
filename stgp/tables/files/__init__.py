"""Reading a file or a data frame as typed columns, and writing predictions as CSV.

`reading` is the entry point. It uses `delimited` to split text into cells, `layout` to find the
header, `numerals` to parse numbers, `summary_rows` to drop totals, and `headers` for units.
docs/table-files.md states the rules.
"""
