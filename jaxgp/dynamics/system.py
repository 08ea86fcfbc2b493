"""A system of equations as a set of flows, each of which feeds or drains one state or several."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxgp.dynamics import prior
from jaxgp.formulas.nodes import Exact, Nodes
from jaxgp_kernels.operators import OPERATORS

_PLUS, _MINUS, _TIMES = (OPERATORS[name] for name in "+-*")


class Factor(NamedTuple):
    """A shape of the prior on some columns, with its numbers. Equal factors of a system share those."""

    shape: str
    columns: tuple[int, ...]
    numbers: tuple[float, ...] = ()

    @property
    def form(self) -> tuple:
        return self.shape, self.columns, tuple(map(_if_exact, self.numbers))

    def nodes(self, numbers: Sequence[float | int] | None = None) -> Nodes:
        leaves = (*self.columns, *(self.numbers if numbers is None else numbers))
        return tuple([leaves[n] if type(n) is int else n for n in prior.parsed(self.shape).nodes])


Product = tuple[Factor, ...]
"""The factors of a term, in sorted order."""


def form_of(product: Product) -> tuple:
    return tuple([factor.form for factor in product])


class Flow(NamedTuple):
    """Adds `signs[i] * rate * product` to the slope of state `i`. The first sign that is not 0 is 1."""

    product: Product
    rate: float
    signs: tuple[int, ...]

    @classmethod
    def into(cls, state: int, states: int, product: Product, rate: float) -> Flow:
        return cls(product, rate, tuple([int(at == state) for at in range(states)]))

    def with_signs(self, signs: Sequence[int]) -> Flow:
        first = next(filter(None, signs), 0)
        return Flow(self.product, type(self.rate)(first * self.rate), tuple([first * sign for sign in signs]))


@dataclass(frozen=True, eq=False)
class System:
    flows: tuple[Flow, ...]
    states: int
    width: int
    """The number of columns: the states, and then the inputs."""

    def with_flows(self, flows: Iterable[Flow]) -> System:
        """A system with other flows. Those that differ only in the states that they change are merged."""
        merged: dict[tuple, Flow] = {}
        for flow in (flow for flow in flows if flow.rate):
            key = flow.product, abs(flow.rate), type(flow.rate)
            if (twin := merged.get(key)) and not np.any(np.multiply(twin.signs, flow.signs)):
                sign = 1 if twin.rate == flow.rate else -1
                merged[key] = twin.with_signs(
                    [a + sign * b for a, b in zip(twin.signs, flow.signs, strict=True)]
                )
            else:
                merged[(*key, len(merged)) if twin else key] = flow
        return System(tuple(merged.values()), self.states, self.width)

    def without(self, state: int) -> System:
        """The system with no terms in the equation of one state."""
        return self.with_flows(
            flow.with_signs([*flow.signs[:state], 0, *flow.signs[state + 1 :]]) for flow in self.flows
        )

    def products_in(self, state: int) -> list[Product]:
        return [flow.product for flow in self.flows if flow.signs[state]]

    @functools.cached_property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys([factor for flow in self.flows for factor in flow.product]))

    @functools.cached_property
    def form(self) -> tuple:
        """Everything but the values of the fitted numbers."""
        return tuple(sorted([(form_of(f.product), _if_exact(f.rate), f.signs) for f in self.flows]))

    @functools.cached_property
    def parameters(self) -> np.ndarray:
        """The fitted numbers: the rates, and then those of the factors."""
        numbers = [flow.rate for flow in self.flows] + [n for factor in self.factors for n in factor.numbers]
        return np.array([number for number in numbers if type(number) is not Exact])

    @property
    def bounds(self) -> np.ndarray:
        """The least and the greatest value of each parameter."""
        pairs = [(-np.inf, np.inf) for flow in self.flows if type(flow.rate) is not Exact]
        for shape, _, numbers in self.factors:
            named = zip(prior.parsed(shape).letters, numbers, strict=True)
            pairs += [prior.NUMBERS[letter][1:] for letter, number in named if type(number) is not Exact]
        return np.reshape(pairs, (-1, 2)).T

    def with_parameters(self, parameters: Iterable[float]) -> System:
        """The system with new values of its fitted numbers. One that is `Exact` is no longer fitted."""
        rates, numbers = self._filled(parameters)
        new = {factor: factor._replace(numbers=numbers[factor]) for factor in self.factors}
        flows = [
            Flow(tuple([new[factor] for factor in flow.product]), rate, flow.signs)
            for flow, rate in zip(self.flows, rates, strict=True)
        ]
        return System(tuple(flows), self.states, self.width)

    @functools.cached_property
    def equations(self) -> list[Nodes]:
        """The slope of each state. An integer indexes the columns and then the parameters."""
        rates, numbers = self._filled(range(self.width, self.width + len(self.parameters)))
        sums: list[Nodes] = [()] * self.states
        for flow, rate in zip(self.flows, rates, strict=True):
            parts = [factor.nodes(numbers[factor]) for factor in flow.product]
            term = functools.reduce(lambda a, b: (_TIMES, *a, *b), [*parts, (rate,)])
            for state, sign in enumerate(flow.signs):
                if sign > 0:
                    sums[state] = (_PLUS, *sums[state], *term) if sums[state] else term
                elif sign:
                    sums[state] = (_MINUS, *(sums[state] or [Exact(0)]), *term)
        return [nodes or (Exact(0),) for nodes in sums]

    def _filled(self, parameters: Iterable) -> tuple[list, dict[Factor, tuple]]:
        """The rates and each factor's numbers, with the next of `parameters` for each that is fitted."""
        new = iter(parameters)

        def filled(numbers: Iterable[float]) -> list:
            return [number if type(number) is Exact else next(new) for number in numbers]

        rates = filled([flow.rate for flow in self.flows])
        return rates, {factor: tuple(filled(factor.numbers)) for factor in self.factors}


def _if_exact(number: float) -> float:
    """The number if it is exact, and else 0, which no exact one is."""
    return number if type(number) is Exact else 0.0
