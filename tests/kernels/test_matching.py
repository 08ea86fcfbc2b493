import numpy as np

from jaxgp_kernels.matching import explained_shares


def test_shares_are_those_of_a_full_least_squares_fit():
    rng = np.random.default_rng(0)
    columns, multipliers = rng.normal(size=(50, 20)).astype(np.float32), rng.normal(size=(2, 50))
    bases = [np.linalg.qr(rng.normal(size=(50, size)))[0].T for size in (1, 4)]
    residuals = [
        target - basis.T @ (basis @ target)
        for basis, target in zip(bases, rng.normal(size=(2, 50)), strict=True)
    ]
    residuals = np.array([residual / np.linalg.norm(residual) for residual in residuals])

    shares = explained_shares(columns, columns**2, multipliers, residuals, bases)

    for fit, column in np.ndindex(shares.shape):
        design = np.column_stack([bases[fit].T, multipliers[fit] * columns[:, column]])
        assert np.isclose(1 - shares[fit, column], np.linalg.lstsq(design, residuals[fit])[1][0], atol=1e-5)
