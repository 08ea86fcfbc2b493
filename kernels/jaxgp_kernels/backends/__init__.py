"""Values, losses and fitted constants of many genomes, by the back end that suits the device."""

from jaxgp_kernels.backends.from_host import HostRows, least_squares, normal_equations
from jaxgp_kernels.backends.routing import by_descent, by_least_squares, mean_losses, values

__all__ = [
    "HostRows",
    "by_descent",
    "by_least_squares",
    "least_squares",
    "mean_losses",
    "normal_equations",
    "values",
]
