"""What the classifier and the transformer share: a search's options, and a list of formulas as the result."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxgp.estimators import steering
from jaxgp.estimators.estimator import Estimator
from jaxgp.estimators.symbolic import SymbolicRegressor
from jaxgp.estimators.validation import require_whole
from jaxgp.evolution import Task
from jaxgp.formulas.custom import operators_from, own_among
from jaxgp.formulas.digits import checked_digits
from jaxgp.formulas.formula import Formula
from jaxgp.formulas.records import from_record, to_record
from jaxgp.formulas.shapes import Shapes
from jaxgp.problem.table import Table
from jaxgp.selection.grammar import Grammar
from jaxgp.storage.model_file import field
from jaxgp_kernels.operators import Operator

MARGIN = 0.1
"""Formulas must be finite this share of each column's range beyond it, where new rows may well fall."""


class FormulaSet(Estimator):
    formulas_: list[Formula]

    def __init__(
        self,
        *,
        operators: Any = None,
        max_size: int = 25,
        max_time: float | None = None,
        generations: int | None = None,
        constraints: Mapping[str, Any] | None = None,
        nested_constraints: Mapping[str, Mapping[str, int]] | None = None,
        complexity_of_operators: Mapping[str, float] | None = None,
        checkpoint: str | os.PathLike | None = None,
        device: Any = "auto",
        n_jobs: int | None = -1,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.operators = operators
        self.max_size = max_size
        self.max_time = max_time
        self.generations = generations
        self.constraints = constraints
        self.nested_constraints = nested_constraints
        self.complexity_of_operators = complexity_of_operators
        self.checkpoint = checkpoint
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def formula(self) -> Any:
        """A list of the formulas; but a classifier of two classes has only the one."""
        return self._each(lambda formula: formula)

    def sympy(self) -> Any:
        """`formula()` in SymPy."""
        return self._each(Formula.sympy)

    def latex(self, digits: int | str | None = "auto") -> Any:
        """`formula()` in LaTeX for math mode."""
        return self._each(lambda formula: formula.latex(digits))

    def jax(self) -> Any:
        """For `formula()`, a differentiable `function(X, parameters)` and the fitted parameters."""
        return self._each(Formula.jax)

    def torch(self) -> Any:
        """`formula()` as a `torch.nn.Module`."""
        return self._each(Formula.torch)

    def export(self, language: str) -> Any:
        """`formula()` as stand-alone source, in any language of `SymbolicRegressor.export`."""
        return self._each(lambda formula: formula.export(language))

    def _each(self, function: Callable[[Formula], Any]) -> Any:
        check_is_fitted(self)
        return list(map(function, self.formulas_))

    def _values(self, X: Any) -> np.ndarray:
        """A column for each formula."""
        check_is_fitted(self)
        inputs = self._inputs(X, *self.formulas_)
        return np.column_stack([formula(inputs) for formula in self.formulas_])

    def _regressor(self, **changes: Any) -> SymbolicRegressor:
        known = SymbolicRegressor._get_param_names()
        return SymbolicRegressor(**{k: v for k, v in self.get_params().items() if k in known} | changes)

    def _grammar(self, table: Table) -> tuple[Grammar, Any]:
        """What each formula must obey, and the `domain` that asks the same of a search."""
        require_whole("max_size", self.max_size, 256)
        strategy = self._regressor()._checked_strategy()
        operators = operators_from(strategy.operators if self.operators is None else self.operators)
        if not {"+", "*"} <= set(map(str, operators)):
            raise ValueError(f"A {type(self).__name__} needs + and * among its operators")
        limits = self.complexity_of_operators, self.constraints, self.nested_constraints
        rules, domain = steering.rules_from(*limits, operators, None), None
        if all(operator.definition for operator in own_among(operators)):
            low, high = table.extremes.least[:-1], table.extremes.greatest[:-1]
            reach = MARGIN * (high - low)  # but a column keeps its sign
            floor, ceiling = np.where(low >= 0, low / 2, -math.inf), np.where(high <= 0, high / 2, math.inf)
            box = np.array([(low - reach).clip(min=floor), (high + reach).clip(max=ceiling)])
            rules, domain = replace(rules, shapes=Shapes(box + 0.0)), box.T.tolist()
        return Grammar(Task(table.X, table.y, operators, self.max_size, table.weights, rules=rules)), domain

    def _plain_options(self) -> dict[str, Any]:
        return super()._plain_options() | {"checkpoint": None}  # a loaded model must not write anywhere

    def _own_operators(self) -> Sequence[Operator]:
        return own_among([node for formula in self.formulas_ for node in formula.nodes])

    def _fields(self) -> dict[str, Any]:
        records = [
            {"formula": str(f), "nodes": to_record(f.nodes), "digits": f.digits} for f in self.formulas_
        ]
        return {"formulas": records}

    def _restore(self, document: dict[str, Any], own: Sequence[Operator]) -> Self:
        self.formulas_ = []
        for at, record in enumerate(field(document, "formulas", list)):
            nodes = from_record(field(record, "nodes", list), len(self.columns_), own)
            if str(formula := Formula(nodes, self.columns_, self._column_numbers)) != field(
                record, "formula", str
            ):
                raise ValueError(f"formula {at} does not match its nodes")
            self.formulas_.append(
                replace(formula, digits=checked_digits(record.get("digits"), formula.chain()))
            )
        if not self.formulas_:
            raise ValueError("it has no formula")
        return self
