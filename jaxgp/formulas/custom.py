"""Users' own operators, from a JAX function or from text such as `cube(x) = x**3`."""

import functools
import inspect
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxgp.formulas.nodes import Exact, Node, fold
from jaxgp.formulas.parsing import parse
from jaxgp.formulas.printing import to_text
from jaxgp.formulas.syntax import quoted, sympy_number
from jaxgp.formulas.tracing import Snapshot, as_nodes, traced_afresh
from jaxgp_kernels.host_calls import on_host
from jaxgp_kernels.operators import OPERATORS, SPELLINGS, Operator, operator_named

MOST_OWN, LONGEST_DEFINITION = 11, 200
PREDEFINED = {
    "log10": f"log10(a) = log(a)/{math.log(10)}",
    "log2": f"log2(a) = log(a)/{math.log(2)}",
    "cosh": "cosh(a) = (exp(a) + exp(-a))/2",
    "sinh": "sinh(a) = tanh(a)*(exp(a) + exp(-a))/2",  # a difference would lose the digits of a small value
    "cube": "cube(a) = a**3",
    "inv": "inv(a) = 1/a",
}
"""Common names that need no definition from the user."""
_HEAD = re.compile(r"\s*(\w+)\s*\(\s*(\w+)\s*(?:,\s*(\w+)\s*)?\)\s*")
_BUILT_IN = {function: op for op in OPERATORS.values() for function in (op.jax, op.numpy)}


def operators_from(option: Any) -> tuple[Operator, ...]:
    """The built-in operators in table order, then the user's own by name.

    `option` holds names, definitions, functions, and mappings of names to functions. In one string,
    a semicolon sets off each definition.
    """
    if not isinstance(option, Iterable):
        raise ValueError(f"operators must be a list of names and functions, or one string, not {option!r}")
    chosen = {
        op for item in ([option] if isinstance(option, str | Mapping) else option) for op in _read(item)
    }
    if not chosen:
        raise ValueError(f"No operators were given. The operators are: {' '.join(OPERATORS)}")
    own = sorted(own_among(chosen), key=str)
    if len(own) > MOST_OWN or len({op.name for op in own}) < len(own):
        raise ValueError(
            f"You can add up to {MOST_OWN} operators, each with its own name, but there are {own}"
        )
    return (*[op for op in OPERATORS.values() if op in chosen], *own)


def known_beside(option: Any) -> tuple[Operator, ...]:
    """What a formula's text may call besides the built-in operators: the user's, and the predefined ones."""
    own = own_among(operators_from(option)) if option else ()
    return (*map(from_text, PREDEFINED.values()), *own)


def own_among(nodes: Iterable[Node]) -> tuple[Operator, ...]:
    """The user's own operators among the nodes, each once."""
    return tuple(dict.fromkeys(node for node in nodes if isinstance(node, Operator) and node.recipe))


def as_text(operators: Iterable[Operator]) -> str:
    """The string that `operators_from` reads. An operator that has no definition is only named."""
    names = " ".join(op.name for op in operators if not op.definition)
    return "; ".join([names, *filter(None, definitions_of(operators).values())])


def definitions_of(nodes: Iterable[Node]) -> dict[str, str | None]:
    """For each of the user's operators among the nodes, the text that `from_text` reads, if there is one."""
    return {
        op.name: _written(op.name, op.arity, op.definition) if op.definition else None
        for op in own_among(nodes)
    }


def _read(item: Any) -> Iterator[Operator]:
    if isinstance(item, Operator):
        yield item
    elif isinstance(item, Mapping):
        yield from (from_function(name, function) for name, function in item.items())
    elif callable(item):
        yield _BUILT_IN.get(item) or from_function(getattr(item, "__name__", ""), item)
    else:
        for part in filter(str.strip, str(item).split(";")):
            for text in [part.strip()] if "=" in part else part.replace(",", " ").split():
                text = PREDEFINED.get(text, text)
                yield from_text(text) if "=" in text else operator_named(text)


@functools.lru_cache(256)  # the same object for the same text, so that nothing is compiled again
def from_text(text: str) -> Operator:
    head, _, body = text.partition("=")
    if not (match := _HEAD.fullmatch(head)) or match[2] == match[3]:
        raise ValueError(
            f"{text[:60]!r} is not a definition such as 'cube(x) = x**3' or 'f(a, b) = a/(a + b)'"
        )
    name, operands = _checked_name(match[1]), list(filter(None, match.groups()[1:]))
    nodes = tuple(Exact(node) if isinstance(node, float) else node for node in parse(body, operands)[0])
    if len(nodes) > LONGEST_DEFINITION or len({n for n in nodes if isinstance(n, int)}) < len(operands):
        raise ValueError(f"The operator {name!r} must use each operand, in up to {LONGEST_DEFINITION} nodes")
    if text != (plain := _written(name, len(operands), nodes)):
        return from_text(plain)

    def by(language: str) -> Callable[..., Any]:
        return lambda *x: fold(nodes, x.__getitem__, float, lambda op, *y: getattr(op, language)(*y))

    def in_sympy(sympy: Any, *x: Any) -> Any:
        return fold(
            nodes, x.__getitem__, functools.partial(sympy_number, sympy), lambda op, *y: op.sympy(sympy, *y)
        )

    return Operator(
        name, len(operands), by("jax"), by("numpy"), in_sympy, definition=nodes, recipe=(from_text, (text,))
    )


def from_function(name: str, function: Callable[..., Any]) -> Operator:
    """An operator. It gets a definition, and so saves and exports, if built-in operators can express it."""
    arity = _arity(_checked_name(name), function)
    try:
        traced, snapshot = traced_afresh(function, *np.ones(arity))
    except ReferenceError:  # another Python pickled it, and its model must still be able to name it
        return _without_definition(name, arity, Snapshot(function, ""))
    except (TypeError, IndexError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(
            f"JAX cannot trace the operator {name!r}; write it with jax.numpy. {cause}"
        ) from None
    if [value.shape for value in traced.out_avals] != [()]:
        raise ValueError(f"The operator {name!r} must give one number for each row")
    if nodes := as_nodes(traced, LONGEST_DEFINITION):
        return from_text(_written(name, arity, nodes))
    return _without_definition(name, arity, snapshot)


@functools.lru_cache(256)
def _without_definition(name: str, arity: int, function: Snapshot) -> Operator:
    def in_jax(*operands: Any) -> jax.Array:
        dtype = jnp.result_type(float, *operands)
        return jnp.vectorize(function)(*[jnp.asarray(x, dtype) for x in operands]).astype(dtype)

    in_numpy = functools.partial(on_host, jax.jit(in_jax))

    def in_sympy(sympy: Any, *operands: Any) -> Any:
        return sympy.Function(name, _imp_=staticmethod(in_numpy))(*operands)  # `lambdify` calls `_imp_`

    return Operator(
        name, arity, in_jax, in_numpy, in_sympy, recipe=(_without_definition, (name, arity, function))
    )


def _arity(name: str, function: Callable[..., Any]) -> int:
    if not callable(function):
        raise ValueError(f"The operator {name!r} must be a function, not {function!r}")
    arity = getattr(function, "nin", None) or sum(
        p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD
        for p in inspect.signature(function).parameters.values()
    )
    if arity not in (1, 2):
        raise ValueError(f"The operator {name!r} must take one or two operands, not {arity}")
    return arity


def _checked_name(name: str) -> str:
    if not isinstance(name, str) or quoted(name) != name:
        raise ValueError(
            f"An operator needs a plain word for a name, not {name!r}; pass {{'name': function}}"
        )
    if name in SPELLINGS:
        raise ValueError(f"There is a built-in operator {name!r}; give yours another name")
    return name


def _written(name: str, arity: int, nodes: Any) -> str:
    return f"{name}({', '.join('ab'[:arity])}) = {to_text(nodes, 'ab')}"
