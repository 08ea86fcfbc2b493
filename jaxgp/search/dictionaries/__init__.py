"""Thousands of small formulas, evaluated once, and orthogonal matching pursuit among them."""
