"""The default search: linear algebra over a bank of small formulas, then evolution, then a finish."""
