"""Formulas in a normal form, quick enough to simplify inside a search, as SymPy is not."""
