import jax
import numpy as np
import pytest

from jaxgp.fitting.linear import stacked
from jaxgp_kernels import annealing, matching
from jaxgp_kernels.backends.choosing import using_backend
from jaxgp_kernels.devices import using_devices

PLACES = [("cpu", "auto"), ("cpu", "portable"), pytest.param("gpu", "auto", marks=pytest.mark.gpu)]


@pytest.mark.parametrize(("device", "backend"), PLACES)
@pytest.mark.parametrize(("count", "reach"), [(3, 20), (30, 12)])
def test_matches_are_those_of_a_full_least_squares_fit(device, backend, count, reach):
    rng = np.random.default_rng(0)
    columns, multipliers = rng.normal(size=(50, 20)).astype(np.float32), rng.normal(size=(4, 50))
    columns[:, 5], costs = 0, np.arange(20, dtype=np.float32)
    bases = [np.linalg.qr(rng.normal(size=(50, size)))[0].T for size in (1, 4, 4, 0)]
    residuals = [
        target - basis.T @ (basis @ target)
        for basis, target in zip(bases, rng.normal(size=(4, 50)), strict=True)
    ]
    residuals = np.array([residual / np.linalg.norm(residual) for residual in residuals])

    with using_devices(device), using_backend(backend):
        matcher = matching.Matcher(columns, costs)
        found = matcher.best(multipliers, residuals, stacked(bases), count, 0.01, reach)

    for fit, (multiplier, residual, basis) in enumerate(zip(multipliers, residuals, bases, strict=True)):
        matches = [(entry, left) for asked, entry, left in zip(*found, strict=True) if asked == fit]
        designs = [np.column_stack([basis.T, multiplier * column]) for column in columns.T[:reach]]
        left = np.array([np.sum((d @ np.linalg.lstsq(d, residual)[0] - residual) ** 2) for d in designs])
        best = [entry for entry in np.argsort(left * np.exp(0.01 * costs[:reach])) if left[entry] < 0.9999]
        assert matches == [(entry, pytest.approx(left[entry], abs=1e-5)) for entry in best[:count]]


def test_matrix_products_ask_for_full_precision():
    ones = np.ones((6, 6, 6), np.float32)
    bank = ones[0], ones[0], ones[0, 0]
    for lowered in (
        matching._search.lower(2, 6, bank, ones[0], ones[0], ones, 0.1, 6),
        annealing.anneal.lower(jax.random.key(0), ones[0], ones, ones[0, 0], ones[0, 0], 2),
    ):
        products = [line for line in lowered.as_text().splitlines() if "dot_general" in line]
        assert products
        assert all("HIGHEST" in line for line in products)


def test_a_search_does_not_depend_on_those_before_it():
    rng = np.random.default_rng(0)
    columns, costs = rng.normal(size=(50, 3000)).astype(np.float32), np.zeros(3000, np.float32)
    residuals, bases = np.linalg.qr(rng.normal(size=(50, 2)))[0].T, np.zeros((2, 1, 50))
    matcher, multipliers = matching.Matcher(columns, costs), rng.normal(size=(3, 50))
    for chosen, reach in [([0, 0], 100), ([0, 0], 3000), ([0, 1], 3000), ([1, 0], 3000), ([2, 1], 3000)]:
        _, entries, _ = matcher.best(multipliers[chosen], residuals, bases, 1, 0, reach)
        lines = multipliers[chosen, :, None] * columns[:, :reach]
        cosines = np.einsum("fr,frc->fc", residuals, lines) / np.linalg.norm(lines, axis=1)
        np.testing.assert_array_equal(entries, np.abs(cosines).argmax(axis=1))
