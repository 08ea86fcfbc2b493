"""How much each of many columns would improve each of a few least-squares fits, in three matrix products."""

import numpy as np
from jaxtyping import Float

LEAST_NOVELTY = 3e-6
"""The share of a column that must lie outside a fit's basis to be told from rounding in float32."""


def explained_shares(
    columns: Float[np.ndarray, "rows columns"],
    squares: Float[np.ndarray, "rows columns"],
    multipliers: Float[np.ndarray, "fits rows"],
    residuals: Float[np.ndarray, "fits rows"],
    bases: list[Float[np.ndarray, "_ rows"]],
) -> Float[np.ndarray, "fits columns"]:
    """The share of its squared residual that a fit loses by taking on `multiplier * column`.

    `squares` is `columns**2`. Each basis is orthonormal, and each residual is a unit vector outside it.
    """
    lines = [multiplier * basis for multiplier, basis in zip(multipliers, bases, strict=True)]
    products = np.concatenate([multipliers * residuals, *lines], dtype=np.float32) @ columns
    lengths = np.square(multipliers, dtype=np.float32) @ squares
    floors, shares = LEAST_NOVELTY * lengths + 1e-30, np.square(products[: len(bases)])
    first = len(bases)
    for fit, basis in enumerate(bases):
        inside = products[first : first + len(basis)]
        lengths[fit] -= np.einsum("kc,kc->c", inside, inside)
        first += len(basis)
    shares /= np.maximum(lengths, floors, out=lengths)
    return shares
