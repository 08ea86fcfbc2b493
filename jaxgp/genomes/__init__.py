"""Many formulas at a time, as fixed-length arrays: their values, errors and constants."""
