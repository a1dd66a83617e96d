"""The README's example, for the tests and the benchmark that run it."""

import re
from pathlib import Path

TEXT = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")
EXAMPLE, OUTPUT = re.search(r"```python\n(.*?)```\n\n```text\n(.*?)```", TEXT, re.DOTALL).groups()
PROBLEM = EXAMPLE.partition("result = ")[0]
"""The example as far as its `problem`, without the search."""
