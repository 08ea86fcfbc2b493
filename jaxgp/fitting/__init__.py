"""The numbers of given formulas on every row of a table: their best values, and how sure they are."""
