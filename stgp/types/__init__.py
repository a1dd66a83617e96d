"""Type terms, reading them from annotations, subtyping and inference."""
