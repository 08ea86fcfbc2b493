"""Smaller neighbours of a formula: without one of its parts, or with a fitted number made a round one."""

import functools
import math
import time
from collections.abc import Iterator

import numpy as np

from jaxgp.formulas.algebra.arithmetic import add, call, multiply, power, scale
from jaxgp.formulas.algebra.rewriting import expanded, factored, rebuilt, snapped, variants
from jaxgp.formulas.algebra.terms import (
    ABS,
    EXP,
    HALF,
    LOG,
    TWO,
    Call,
    Sum,
    Term,
    abs_of,
    as_term,
    is_exactly,
    raised,
)
from jaxgp.formulas.evaluation import Linearization, linearize
from jaxgp.formulas.nodes import Exact, Nodes
from jaxgp.problem import noise
from jaxgp.problem.objective import Objective
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.grammar import Candidate
from jaxgp_kernels.operators import OPERATORS, Operator

NEAR_ONE, STRAIGHT = 0.1, 0.999
ROUND_EXPONENTS = {1: 0.3, 2: 0.1, 3: 0.004, 4: 0.002}
"""For each denominator, how far an exponent may be moved to such a fraction."""
FINALISTS = 4
"""How many prunings are fitted in full, after a few steps for all."""
_PLUS, _MINUS, _TIMES, _POWER, _SIN, _COS = (OPERATORS[name] for name in ("+", "-", "*", "pow", "sin", "cos"))


def pruned(
    criterion: Criterion, objective: Objective, candidate: Candidate, deadline: float = math.inf
) -> list[Candidate]:
    """The steps of greedy pruning, for as long as the description gets shorter. Fits use `objective`."""
    grammar, floor = criterion.grammar, noise.rounding_error(objective.y, objective.weights)
    steps, shortest = [candidate], criterion.description_length(candidate.nodes)
    while True:
        formula = linearize(steps[-1].nodes, objective.X, objective.root_weights)
        nodes = steps[-1].nodes
        smaller = [(*nodes[:at], *new, *nodes[formula.ends[at] :]) for at, new in prunings(formula)]
        smaller += map(grammar.spell, rewritings(grammar.read(nodes)))
        forms = {rival.form: rival for each in smaller if each and (rival := grammar.candidate(each))}
        if not (rivals := [rival for rival in forms.values() if rival.cost < steps[-1].cost - 0.01]):
            return steps
        errors = np.maximum(objective.fit(grammar.pack([rival.nodes for rival in rivals]), 5, 1e-3)[1], floor)
        roughly = min(len(objective.y), 500) / 4 * np.log(errors) + [rival.cost for rival in rivals]
        best = np.argsort(roughly, kind="stable")[:FINALISTS]
        rivals = grammar.fitted([rivals[at].nodes for at in best], objective, 30, 1e-6)
        lengths = [criterion.description_length(rival.nodes) for rival in rivals]
        if not lengths or not min(lengths) < shortest - 1e-3:
            return steps
        steps.append(rivals[int(np.argmin(lengths))])
        shortest = min(lengths)
        if time.monotonic() > deadline:
            return steps


def prunings(formula: Linearization) -> Iterator[tuple[int, Nodes]]:
    """A node, and a smaller subtree for its place: one of its operands, the nearest number or a round one."""
    nodes, values, adjoints, ends = formula
    weights = np.square(adjoints / np.abs(adjoints).max(axis=1, keepdims=True))
    means = (np.einsum("nr,nr->n", weights, values) / weights.sum(axis=1)).tolist()
    for at, node in enumerate(nodes):
        if type(node) is float:
            yield from [(at, (Exact(math.copysign(1, node)),))] if abs(abs(node) - 1) < NEAR_ONE else ()
        elif at and not isinstance(node, float) and math.isfinite(means[at]):
            yield at, (means[at],)
        if not isinstance(node, Operator):
            continue
        left = tuple(nodes[at + 1 : ends[at + 1]])
        if node in (_PLUS, _MINUS):
            yield at, left
            yield at + 1, (Exact(0),)
        elif node.name not in ("*", "/", "neg"):
            inner = weights[at] * values[at + 1]
            multiple = float(inner @ values[at] / (inner @ values[at + 1]))
            yield from [(at, (_TIMES, multiple, *left))] if math.isfinite(multiple) else ()
            yield from _tangent(at, left, weights[at], values[at + 1], values[at])
            yield from [(at, left)] if node.recipe or node.arity == 2 else ()  # one may undo another
        if node is _POWER and type(exponent := nodes[ends[at + 1]]) is float:
            yield from ((ends[at + 1], (new,)) for new in _round_exponents(exponent))


def _tangent(
    at: int, operand: Nodes, weights: np.ndarray, x: np.ndarray, y: np.ndarray
) -> Iterator[tuple[int, Nodes]]:
    """A line in place of a function, where that is nearly straight."""
    (dx, x0), (dy, y0) = ((line - (mean := weights @ line / weights.sum()), mean) for line in (x, y))
    xx, xy, yy = weights @ (dx * dx), weights @ (dx * dy), weights @ (dy * dy)
    if xy * xy > STRAIGHT * xx * yy:
        yield at, (_PLUS, _TIMES, float(xy / xx), *operand, float(y0 - xy / xx * x0))


def rewritings(term: Term) -> Iterator[Term]:
    """Forms that are equal to the term, or nearly, and that may be shorter."""
    yield rebuilt(term, functools.partial(snapped, reach=0.01))
    yield rebuilt(term, _with_round_exponents)
    yield factored(expanded(term))
    yield from variants(term, _identities)


def _identities(term: Term) -> Iterator[Term]:
    for at, (base, exponent) in enumerate(term.factors):
        rest = Term(term.coefficient, term.factors[:at] + term.factors[at + 1 :])
        if isinstance(base, Sum):
            options = list(_with_shared_coefficient(base))
            yield from (multiply(rest, plain) for plain in _as_one_function(base, exponent))
        elif isinstance(base, Call) and base.operator in (_SIN, _COS):
            options = list(_without_phase(base))
            if is_exactly(exponent, 2):  # by the double angle
                wave = call(_COS, scale(TWO, base.terms[0]))
                yield multiply(rest, add(Term(0.5), scale(0.5 if base.operator is _COS else -0.5, wave)))
        elif isinstance(base, Call) and base.operator is LOG and len(inner := base.terms[0].factors) == 1:
            options = [scale(float(inner[0][1]), call(LOG, as_term(inner[0][0])))] * inner[0][0].is_positive
        else:
            continue
        yield from (multiply(rest, power(option, exponent)) for option in options)


def _as_one_function(total: Sum, exponent: float) -> Iterator[Term]:
    """`sqrt(u**2)` by `abs`, and `1/(exp(u) ± 1)` by `tanh`."""
    first, *others = sorted(total.terms, key=lambda term: not term.factors)
    if not others and abs(exponent) == 0.5 and all(type(e) is Exact and e % 2 == 0 for _, e in first.factors):
        root = multiply(*[power(as_term(base), Exact(e / 2)) for base, e in first.factors])
        yield scale(raised(first.coefficient, exponent), power(call(ABS, root), Exact(2 * exponent)))
    growth = first.lone_base
    if len(others) != 1 or others[0].factors or exponent != -1:
        return
    ratio = first.coefficient / others[0].coefficient
    if isinstance(growth, Call) and growth.operator is EXP and abs(abs(ratio) - 1) < NEAR_ONE:
        tanh = power(call(OPERATORS["tanh"], scale(HALF, growth.terms[0])), Exact(math.copysign(1, ratio)))
        half = 0.5 / others[0].coefficient
        yield add(Term(half), scale(-half, tanh))


def _without_phase(wave: Call) -> Iterator[Term]:
    """The sine or cosine whose phase is the nearest whole quarter turn."""
    angle = wave.terms[0].summands
    for phase in (part for part in angle if not part.factors and math.isfinite(part.coefficient)):
        quarters = round(phase.coefficient / (math.pi / 2)) + (wave.operator is _COS)
        plain = call(_COS if quarters % 2 else _SIN, add(*[part for part in angle if part is not phase]))
        yield scale(Exact(-1 if quarters % 4 > 1 else 1), plain)


def _with_shared_coefficient(total: Sum) -> Iterator[Term]:
    """`c*x + c*y + d` as `c*(x + y + d/c)`, for each coefficient that several summands nearly share."""
    for pivot in total.terms:
        unit = abs(pivot.coefficient)
        summands = [snapped(Term(term.coefficient / unit, term.factors), NEAR_ONE) for term in total.terms]
        if unit != 1 and sum(is_exactly(abs_of(term.coefficient), 1) for term in summands) > 1:
            yield scale(unit, add(*summands))


def _with_round_exponents(term: Term) -> Term:
    near = [(base, next(iter(_round_exponents(e, closeness=6)), e)) for base, e in term.factors]
    return Term(term.coefficient, tuple(near))


def _round_exponents(exponent: float, closeness: float = 1) -> list[float]:
    if type(exponent) is Exact or not abs(exponent) < 100:
        return []
    nearest = [(round(parts * exponent) / parts, reach) for parts, reach in ROUND_EXPONENTS.items()]
    return list(
        {Exact(value): 0 for value, reach in nearest if value and closeness * abs(value - exponent) < reach}
    )
