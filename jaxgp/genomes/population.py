"""Formulas as rows of two fixed-length arrays."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxgp.formulas.custom import operators_from
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.formulas.nodes import Exact, Node, arity, fold
from jaxgp_kernels.encoding import CONSTANT, FIRST_OPERATOR, FIXED, Encoding, Order
from jaxgp_kernels.operators import OPERATORS, Operator
from jaxgp_kernels.padding import rounded_up


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Population:
    """A pytree of formulas. `jaxgp_kernels.encoding` says what the tokens mean."""

    tokens: Int[Array, "formulas length"]
    constants: Float[Array, "formulas length"]
    n_features: int = field(metadata={"static": True})
    encoding: Encoding = field(metadata={"static": True})

    @classmethod
    def parse(
        cls,
        texts: Iterable[str],
        n_features: int | None = None,
        *,
        operators: Any = tuple(OPERATORS),
        order: Order = "prefix",
        length: int | None = None,
    ) -> Population:
        """Formulas in `x0, x1, ...`. The default `length` is the next power of two that holds them all."""
        if isinstance(texts, str):
            raise TypeError("Population.parse takes a list of formulas; for one, use Formula.parse")
        texts = list(texts)
        if not texts:
            raise ValueError("A population needs at least one formula")
        operators = operators_from(operators)
        if n_features is None:
            n_features = max(len(Formula.parse(text, None, operators).columns) for text in texts)
        columns = numbered_columns(n_features)
        formulas = [Formula.parse(text, columns, operators).nodes for text in texts]
        encoding = Encoding(operators, order)
        length = length or rounded_up(max(map(len, formulas)), 32)
        tokens, constants = encode(formulas, encoding, length)
        return cls(jax.device_put(tokens), jax.device_put(constants), n_features, encoding)

    @classmethod
    def blank(cls, count: int, length: int, n_features: int, encoding: Encoding) -> Population:
        """Formulas that are all the constant 0: the shape for a creator to fill."""
        return cls(jnp.zeros((count, length), jnp.int32), jnp.zeros((count, length)), n_features, encoding)

    def formulas(self, columns: Sequence[str] | None = None) -> list[Formula]:
        names = tuple(numbered_columns(self.n_features) if columns is None else columns)
        if len(names) != self.n_features:
            raise ValueError(f"The population has {self.n_features} columns, but {len(names)} are named")
        rows = zip(np.asarray(self.tokens), np.asarray(self.constants), strict=True)
        return [Formula(tuple(decode(*row, self.encoding)), names) for row in rows]

    @property
    def length(self) -> int:
        return self.tokens.shape[-1]

    @property
    def unfilled(self) -> Int[Array, "formulas length"]:
        """How many operands still lack a token after each position, in either order of reading."""
        return 1 + jnp.cumsum(self.encoding.arity(self.tokens) - 1, axis=-1, dtype=jnp.int32)

    @property
    def sizes(self) -> Int[Array, " formulas"]:
        """The number of live tokens in each formula."""
        return 1 + jnp.argmax(self.unfilled == 0, axis=-1).astype(jnp.int32)

    def with_genes(self, tokens: Any, constants: Any) -> Population:
        return replace(self, tokens=tokens, constants=constants)

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, index: Any) -> Population:
        index = np.asarray(index) if isinstance(index, list) else index
        return self.with_genes(
            *(genes[index].reshape(-1, self.length) for genes in (self.tokens, self.constants))
        )

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))


def encode(
    formulas: Sequence[Sequence[Node]], encoding: Encoding, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Tokens and float64 constants, from nodes in prefix order."""
    sizes = np.array([len(nodes) for nodes in formulas])
    if sizes.max() > length:
        raise ValueError(f"A formula of {sizes.max()} nodes does not fit a length of {length}")
    if encoding.order == "karva":
        formulas = [_breadth_first(nodes) for nodes in formulas]
    flat = [node for nodes in formulas for node in nodes]
    codes = {operator: encoding.token(operator) for operator in {n for n in flat if type(n) is Operator}}
    tokens, constants = np.zeros((len(sizes), length), np.int32), np.zeros((len(sizes), length))
    live = np.arange(length) < sizes[:, None]
    tokens[live] = [
        codes[n] if type(n) is Operator else ~n if type(n) is int else FIXED if type(n) is Exact else CONSTANT
        for n in flat
    ]
    constants[live] = [node if isinstance(node, float) else 0.0 for node in flat]
    return tokens, constants


def decode(tokens: Any, constants: Any, encoding: Encoding) -> list[Node]:
    """One genome's live nodes, in prefix order."""
    nodes: list[Node] = []
    unfilled = 1
    for token, value in zip(tokens.tolist(), constants.tolist(), strict=True):
        if token >= FIRST_OPERATOR:
            nodes.append(encoding.operators[token - FIRST_OPERATOR])
        else:
            nodes.append(~token if token < 0 else Exact(value) if token == FIXED else value)
        unfilled += arity(nodes[-1]) - 1
        if not unfilled:
            return _depth_first(nodes) if encoding.order == "karva" else nodes
    raise ValueError("The genome ends before its formula does")


def _breadth_first(nodes: Sequence[Node]) -> list[Node]:
    trees: list[tuple] = [fold(nodes, lambda index: (index,), lambda value: (value,), lambda *tree: tree)]
    for _, *children in trees:
        trees += children
    return [tree[0] for tree in trees]


def _depth_first(nodes: Sequence[Node]) -> list[Node]:
    subtrees: deque[list[Node]] = deque()
    for node in reversed(nodes):
        children = [subtrees.popleft() for _ in range(arity(node))]
        subtrees.append([node, *(inner for child in reversed(children) for inner in child)])
    return subtrees[0]
