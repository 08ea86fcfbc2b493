"""The dictionaries of features: peaks, steps, kinks, decays and powers, anywhere along a column."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from jaxgp.fitting.linear import Vector, geometric_mean
from jaxgp.formulas.algebra.arithmetic import add, call, from_nodes, power, scale
from jaxgp.formulas.algebra.terms import LOG, Call, Term
from jaxgp.formulas.evaluation import values_of
from jaxgp.search.dictionaries.atoms import pattern
from jaxgp.search.dictionaries.dictionary import Dictionary
from jaxgp.search.sample import Sample
from jaxgp.selection import prior
from jaxgp_kernels.operators import OPERATORS

WIDE = 30
"""A positive column whose values differ by this factor has features on a logarithmic axis too."""
WIDTH_RATIO, NARROWEST = 1.8, 1.0
"""Between one width and the next; and the least, in gaps between rows."""
MOST_KINKS, RATES, EXPONENTS = 48, np.geomspace(0.7, 150, 14), (-2.1, -1.1, -0.5, 0.4, 1.5, 2.6)

Place = tuple[Term, Vector, float, float]
"""An axis, its values, a centre and a width."""


def axes_of(sample: Sample) -> list[Term]:
    """The columns in focus with more than a few levels, and the logarithms of those that span decades."""
    axes = []
    for index in (index for index in sample.focus if len(np.unique(sample.X[:, index])) > 3):
        x, column = sample.X[:, index], sample.grammar.shifted[index]
        is_wide = column.is_positive and not sample.grammar.has_zero[index] and x.max() > WIDE * x.min()
        axes += [column, call(LOG, column)] if is_wide else [column]
    return [axis for axis in axes if sample.grammar.spell(axis)]


def feature_dictionaries(
    sample: Sample, along: Sequence[Term], kinks: Sequence[str] = prior.KINKS
) -> list[Dictionary]:
    """One for each kind of feature, so that each kind gets its turn."""
    if not (axes := [(axis, sample.values(axis)) for axis in along]):
        return []
    room = max(sample.settings.feature_cells // len(sample.y) // len(axes), 16)
    bumps = [place for axis in axes for place in _bumps(*axis, room)]
    middles = (np.arange(min(room // 2, MOST_KINKS)) + 0.5) / min(room // 2, MOST_KINKS)
    corners = [
        (axis, x, centre, 1.0) for axis, x in axes for centre in np.unique(np.quantile(x, middles))[1:-1]
    ]
    ends = [
        (axis, x, end, sign * np.ptp(x)) for axis, x in axes for end, sign in ((x.min(), -1), (x.max(), 1))
    ]
    decays = [(axis, x, end, span / rate) for axis, x, end, span in ends for rate in RATES]
    kinds = [(text, bumps) for text in (*prior.PEAKS, *prior.STEPS)] + [(text, corners) for text in kinks]
    found = [_dictionary(sample, text, places) for text, places in [*kinds, ("exp(z)", decays)] if places]
    positive = [(axis, x) for axis, x in axes if axis.is_positive]
    powers = [power(scale(geometric_mean(x, -1), axis), e) for axis, x in positive for e in EXPONENTS]
    # Along a logarithmic axis a kink is a break in a power law, which reads best as `maximum(x, c)**a`.
    breaks = [
        call(LOG, call(OPERATORS["maximum"], axis.lone_base.terms[0], Term(math.exp(centre))))
        for axis, _, centre, _ in corners
        if isinstance(axis.lone_base, Call)
    ]
    for terms in filter(None, (powers, breaks)):
        found.append(
            Dictionary.of(np.array(list(map(sample.values, terms))), np.zeros(len(terms)), terms.__getitem__)
        )
    return [dictionary for dictionary in found if sample.grammar.spell(dictionary.entry(0))]


def _bumps(axis: Term, x: Vector, room: int) -> Iterator[Place]:
    """Ever narrower, and at each width as many centres as cover the rows, for as long as there is room."""
    levels = np.unique(x)
    width, gap = np.ptp(x) / 3, np.median(np.diff(levels))
    while width > NARROWEST * gap:
        centres = levels[np.unique(np.floor((levels - levels[0]) / (0.7 * width)), return_index=True)[1]]
        if (room := room - len(centres)) < 0:
            return
        yield from ((axis, x, centre, width) for centre in centres)
        width /= WIDTH_RATIO


def _dictionary(sample: Sample, text: str, places: list[Place]) -> Dictionary:
    nodes, (axes, lines, centres, widths) = pattern(text, "z"), zip(*places, strict=True)
    z = ((np.array(lines) - np.array(centres)[:, None]) / np.array(widths)[:, None]).astype(np.float32)
    values = values_of(nodes, z.reshape(-1, 1)).reshape(z.shape).astype(np.float32)

    def build(entry: int) -> Term:
        moved = add(axes[entry], Term(-float(centres[entry]) or 1e-9 * float(widths[entry])))
        return from_nodes(nodes, [moved if text in prior.KINKS else scale(1 / float(widths[entry]), moved)])

    return Dictionary(values.T, np.zeros(len(places)), build)
