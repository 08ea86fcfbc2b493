"""Plain XLA that runs many formulas in step, for any GPU or TPU. `gpu` builds on it."""
