"""The interpreter is fast only while XLA compiles its loops as one function, and updates in place."""

import math
import re
from typing import NamedTuple

import jax
import jax.numpy as jnp
import pytest

from jaxgp import Population, evaluate, fitness, refine

CALLS = {
    "evaluate": (256, lambda population, X, _: evaluate(population, X)),
    "fitness": (256, fitness),
    "long": (100_000, fitness),
    "refine": (100_000, refine),
}
LARGE_BYTES, FEW_OPERATIONS = 2**18, 8
"""With several cores, JAX 0.12 splits a call if a loop of more operations has two independent large ones."""


class Instruction(NamedTuple):
    bytes: int
    opcode: str
    operands: list[str]


def computations(compiled):
    """The instructions of each, by name and in order. Every number is taken to have four bytes."""

    def parsed(shape, opcode, operands):
        sizes = [math.prod(map(int, re.findall(r"\d+", dims))) for dims in re.findall(r"\[(.*?)\]", shape)]
        return Instruction(4 * sum(sizes), opcode, re.findall(r"%([\w.-]+)", operands))

    return {
        name: {found[0]: parsed(*found[1:]) for found in re.findall(r"%(\S+) = (.*?) ([a-z-]+)\((.*)", text)}
        for name, text in re.findall(r"^%(\S+) \((.*?)^\}", compiled, re.MULTILINE | re.DOTALL)
    }


def has_independent_large_operations(body):
    large, upstream = set(), {}
    for name, (size, opcode, operands) in body.items():
        operands = [operand for operand in operands if operand in body]
        upstream[name] = set(operands).union(*(upstream[operand] for operand in operands))
        if opcode == "fusion" and size + sum(body[operand].bytes for operand in operands) >= LARGE_BYTES:
            if large - upstream[name]:
                return True
            large.add(name)
    return False


@pytest.mark.parametrize(("rows", "call"), CALLS.values(), ids=CALLS)
def test_every_loop_is_inside_a_native_call_that_stays_whole_and_copies_no_slots(rows, call):
    population = Population.parse(["x0 + sin(2*x1)"], 3, operators="+ * sin")
    population = jax.tree.map(lambda genes: jax.ShapeDtypeStruct((4096, 32), genes.dtype), population)
    table = (jax.ShapeDtypeStruct(shape, jnp.float32) for shape in [(rows, 3), (rows,)])
    compiled = jax.jit(call).lower(population, *table).compile().as_text()
    entry, parts = compiled[compiled.index("ENTRY") :], computations(compiled)
    assert 'xla_cpu_small_call="true"' in entry
    assert " while(" not in entry
    loops = re.findall(r"body=%([\w.-]+)", compiled)
    assert len(loops) >= 3
    for name in loops:
        operations = [each for each in parts[name].values() if each.opcode in ("fusion", "copy", "while")]
        assert len(operations) <= FEW_OPERATIONS or not has_independent_large_operations(parts[name])
    for name in loops + re.findall(r" call\(.*to_apply=%([\w.-]+)", compiled.removesuffix(entry)):
        assert all(each.bytes < 4096 for each in parts[name].values() if each.opcode == "copy")
