"""Exponents as fitted numbers, which turns a choice among countless products into a smooth descent."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxgp.fitting.batches import CAPACITY, LENGTH
from jaxgp.formulas.algebra import add, call, multiply, power, scale
from jaxgp.formulas.nodes import Exact
from jaxgp.formulas.rewriting import rebuilt
from jaxgp.formulas.spelling import Speller
from jaxgp.formulas.terms import ABS, EXP, Call, Column, Term, as_term
from jaxgp.search.language import Candidate
from jaxgp.search.linear import typical
from jaxgp.search.sample import Sample
from jaxgp_kernels.operators import OPERATORS

ROUNDINGS = (0.5, 0.12, 0.02)
"""How far an exponent may be moved to a round one: all the way, a little, or hardly."""


def loose_power_law(sample: Sample, columns: Sequence[int], exponents: Sequence[float]) -> Term:
    """`Π |x|**a` as `exp(Σ a log|x|)` on centred logarithms, in which form the exponents fit well."""
    logs = [as_term(Column(len(sample.language.columns) + column, False)) for column in columns]
    return call(EXP, add(*[scale(float(a), log) for a, log in zip(exponents, logs, strict=True)]))


def fit_loose(sample: Sample, terms: Sequence[Term], count: int) -> list[Candidate]:
    """Fit terms that hold loose power laws, then the best `count` again with their exponents rounded."""
    spell = Speller([*OPERATORS.values(), *sample.language.own])
    spelled = [spell(term) or () for term in terms if len(term.numbers) <= CAPACITY]
    spelled = [nodes for nodes in spelled if len(nodes) <= LENGTH]
    if not spelled:
        return []
    fits = sample.fit(spelled, 25, 1e-3)
    leaders = np.argsort(fits.losses, kind="stable")[: 2 * count]
    fits = sample.refit(fits.batch.take(leaders), 100, 1e-4)
    best = [at for at in np.argsort(fits.losses, kind="stable")[:count] if fits.losses[at] < np.inf]
    return sample.candidates([term for at in best for term in roundings(sample, sample.read(fits, at))])


def roundings(sample: Sample, term: Term) -> Iterator[Term]:
    rounded = [with_round_exponents(sample, term, reach) for reach in ROUNDINGS]
    yield from {variant.shape: variant for variant in rounded}.values()


def with_round_exponents(sample: Sample, term: Term, reach: float) -> Term:
    """Fitted exponents within `reach` of a half or a whole number made that, and the scale kept."""

    def round_off(term: Term) -> Term:
        powers = [Term(term.coefficient)]
        for base, exponent in term.factors:
            new, inner = exponent, as_term(base)
            if type(exponent) is not Exact and abs(exponent) < 100:
                is_signed = isinstance(base, Call) and base.operator is ABS
                halves = not is_signed and abs(exponent % 1 - 0.5) < 0.15
                nearest = round(2 * exponent) / 2 if halves else round(exponent)
                if abs(nearest - exponent) <= reach or is_signed:
                    new, inner = Exact(nearest), base.terms[0] if is_signed else inner
                    powers.append(Term(typical(sample.values(base), exponent - nearest)))
            powers.append(power(inner, new))
        return multiply(*powers) if len(powers) > 1 + len(term.factors) else term

    return rebuilt(term, round_off)
