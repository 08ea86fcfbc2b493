"""Thousands of small formulas, evaluated once, and the matrix products that choose among them."""
