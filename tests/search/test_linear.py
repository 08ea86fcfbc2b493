import numpy as np
import pytest

from jaxgp.fitting.linear import directions, eliminate, orthonormal, solve_each
from jaxgp.search.dictionaries.dictionary import Dictionary
from jaxgp.search.dictionaries.pairs import closing_pairs
from jaxgp.search.dictionaries.pursuit import pursue

ONES = np.ones(100)


def dictionary_of(columns):
    return Dictionary.of(columns.T, np.zeros(columns.shape[1]))


def test_pursuit_finds_a_sparse_sum_and_its_coefficients():
    columns = np.random.default_rng(0).normal(size=(100, 3000)) * np.arange(1, 3001)
    target = 7 + columns[:, [5, 700, 2999]] @ [300, -2, 0.5]
    best = min(
        pursue(dictionary_of(columns), target, ONES[None], [ONES], depth=5, width=4),
        key=lambda path: path.error,
    )
    assert [entry for _, entry in best.picks] == [5, 700, 2999]
    np.testing.assert_allclose([*best.base, *best.coefficients], [7, 300, -2, 0.5], rtol=1e-4)


def test_a_pair_is_found_though_each_member_is_useless_alone():
    rng = np.random.default_rng(0)
    columns, target = rng.normal(size=(100, 20_000)), rng.normal(size=100)
    columns[:, 12_345] = 0.01 * target - 3 * columns[:, 77]
    [pair] = closing_pairs(dictionary_of(columns), target, ONES[None], [ONES], count=1, reach=0)
    assert sorted(entry for _, entry in pair) == [77, 12_345]


def test_elimination_tells_high_powers_apart_and_ignores_repeats():
    x = np.random.default_rng(0).uniform(1, 2, 100)
    lines = np.array([*[x**power for power in range(9)], x**2])
    kept, mix = next(eliminate(lines, 2 * x**4 - x**5 + 0.5 * x**7))
    assert kept == [4, 5, 7]
    assert mix == pytest.approx([2, -1, 0.5])


def test_a_basis_has_the_rank_of_its_lines_whatever_their_units():
    a, b = np.random.default_rng(0).normal(size=(2, 30))
    basis = orthonormal(np.array([1e-40 * a, 1e30 * b, a + b, 0 * a]))
    np.testing.assert_allclose(basis @ basis.T, np.eye(2), atol=1e-9)
    np.testing.assert_allclose(basis.T @ (basis @ a), a, atol=1e-9)


def test_many_small_solves_agree_with_numpy_one_by_one():
    rng = np.random.default_rng(0)
    stacks, targets = rng.normal(size=(5, 3, 24)) * [[1e-6], [1], [1e6]], rng.normal(size=(5, 24))
    stacks[0, 1] = 0
    for stack, target, mix, error in zip(stacks, targets, *solve_each(stacks, targets), strict=True):
        fitted = stack.T @ np.linalg.lstsq(stack.T, target, rcond=1e-14)[0]
        np.testing.assert_allclose(mix @ stack, fitted, atol=1e-3)
        np.testing.assert_allclose(error, np.sum((target - fitted) ** 2), rtol=1e-6)


def test_lines_share_a_direction_only_with_their_multiples():
    lines = np.random.default_rng(0).normal(size=(50, 24))
    np.testing.assert_array_equal(directions(lines), directions(-3e5 * lines))
    assert len(set(directions(lines))) == 50
