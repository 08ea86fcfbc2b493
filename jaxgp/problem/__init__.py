"""What is to be fitted: the table, the loss, the limits on formulas, and what the noise is like."""
