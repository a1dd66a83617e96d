"""`solve`, which alternates attempts by deduction and by evolution until one meets the examples."""
