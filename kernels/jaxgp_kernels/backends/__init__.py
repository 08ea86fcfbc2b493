"""Values, losses and fitted constants of many genomes, by the back end that suits the device."""

from jaxgp_kernels.backends.routing import (
    BATCH,
    by_descent,
    by_least_squares,
    mean_losses,
    normal_equations,
    values,
)

__all__ = ["BATCH", "by_descent", "by_least_squares", "mean_losses", "normal_equations", "values"]
