"""Values as text that reads back exactly."""

import enum
import math

WORDS = {"None": None, "True": True, "False": False, "inf": math.inf, "nan": math.nan}


def literal(value: object) -> str | None:
    """The text of a value, or `None` if it has none: then it can only be a named constant."""
    if isinstance(value, enum.Enum):
        simple = value.name is not None and value.name.isidentifier()
        return f"{type(value).__name__}.{value.name}" if simple else None
    if value is None or type(value) in (bool, int, float, str, bytes):
        return repr(value)
    if type(value) is dict:
        pairs = [(literal(key), literal(item)) for key, item in value.items()]
        if any(None in pair for pair in pairs):
            return None
        return "{" + ", ".join(f"{key}: {item}" for key, item in pairs) + "}"
    if type(value) is list or type(value) is tuple:
        items = [literal(item) for item in value]
        if None in items:
            return None
        text = ", ".join(map(str, items))
        return f"[{text}]" if type(value) is list else f"({text}{',' * (len(items) == 1)})"
    return None
