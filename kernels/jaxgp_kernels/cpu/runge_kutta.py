"""Integrates many systems of differential equations through the interpreter, in one compiled function.

The method is Dormand and Prince's 5(4). Each system runs in several lanes, each with one number nudged.
The first lane chooses the steps for all, so that differences between lanes are smooth derivatives (Bock's
internal numerical differentiation). A library's solver would need a compile or a Python call for each system.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int
from scipy.integrate import RK45

from jaxgp_kernels.cpu.instructions import run
from jaxgp_kernels.cpu.loops import get, native, outlined, put, repeat, wide_jit
from jaxgp_kernels.encoding import Encoding

LANES = 16
SHORTEST_STEP = 1e-5
"""As a share of the time between two rows. A system that needs less has blown up."""
_STAGES = 7
_MIXES = np.pad(np.vstack([np.pad(RK45.A, [(0, 0), (0, 1)]), RK45.B]), [(0, 0), (0, 1)])
_TIMES = np.append(RK45.C, 1)


class Jobs(NamedTuple):
    """Programs as in `lowering`, but every operand is a slot: the states, inputs, slopes, and then others."""

    code: Int[Array, "jobs fields"]
    sizes: Int[Array, " jobs"]
    slots: Float[Array, "jobs slots"]
    nudged: Int[Array, "jobs lanes"]
    """The slot that each lane changes. For a state, that is its start, in the `units` of that row."""
    nudges: Float[Array, "jobs lanes"]
    starts: Float[Array, "capacity states"]
    """The rows of each job in turn. Only those that begin a segment are read."""


class Grid(NamedTuple):
    widths: Float[Array, " capacity"]
    """The time since the row before, or 0 where a segment begins."""
    inputs: Float[Array, "capacity 4 inputs"]
    """Over that time, as cubics with the constant first."""
    units: Float[Array, "capacity states"]
    rows: Any
    tolerance: Any
    """The error that a step may make, in `units`."""
    most_steps: Any


@wide_jit("encoding")
def trajectories(
    jobs: Jobs, count: Any, grid: Grid, *, encoding: Encoding
) -> Float[Array, "capacity states lanes"]:
    """The rows of each of the first `count` jobs in turn. They are NaN from where a job fails."""
    capacity, states = jobs.starts.shape

    def integrate(jobs: Jobs, count: Array, grid: Grid) -> Array:
        def one_job(job: Array, out: Array) -> Array:
            is_nudged = jnp.arange(jobs.slots.shape[1], dtype=jnp.int32)[:, None] == get(jobs.nudged, job)
            slots = get(jobs.slots, job)[:, None] + jnp.where(is_nudged, get(jobs.nudges, job), 0)
            nudges = jnp.where(is_nudged[:states], get(jobs.nudges, job), 0)

            @outlined
            def one_row(row: Array, carried: tuple[Array, _Solver]) -> tuple[Array, _Solver]:
                out, solver = carried
                at, begins = job * grid.rows + row, get(grid.widths, row) == 0
                start = get(jobs.starts, at)[:, None] + nudges * get(grid.units, row)[:, None]
                solver = solver._replace(
                    state=jnp.where(begins, start, solver.state),
                    first_stage=jnp.where(begins | bool(grid.inputs.size), 0, solver.first_stage),
                )
                solver, has_arrived = _advanced(solver, jobs, job, grid, row, encoding)
                return put(out, jnp.where(has_arrived, solver.state, jnp.nan), at), solver

            slopes = jnp.zeros((_STAGES, states, LANES))
            solver = _Solver(nudges, slopes, slots, jnp.array(jnp.inf, float), jnp.int32(0), grid.most_steps)
            return repeat(grid.rows, one_row, (out, solver))[0]

        return repeat(count, one_job, jnp.zeros((capacity, states, LANES)))

    return native(integrate, jobs, count, grid)


class _Solver(NamedTuple):
    state: Float[Array, "states lanes"]
    slopes: Float[Array, "stages states lanes"]
    slots: Float[Array, "slots lanes"]
    step: Array
    first_stage: Array
    """1 if the slope at the state is known from the last step."""
    steps_left: Array


def _advanced(
    solver: _Solver, jobs: Jobs, job: Array, grid: Grid, row: Array, encoding: Encoding
) -> tuple[_Solver, Array]:
    """The solver at a row's time, from that of the row before, and whether it got there."""
    width, (states, inputs) = get(grid.widths, row), (len(solver.state), grid.inputs.shape[2])

    def mixed(weights: Any, slopes: Array) -> Array:
        """A failed step may have left NaN in the slopes that have no weight."""
        return sum(jnp.where(weights[at] != 0, weights[at] * slopes[at], 0) for at in range(_STAGES))  # type: ignore[return-value]

    def try_step(carried: tuple[Array, _Solver]) -> tuple[Array, _Solver]:
        left, (state, slopes, slots, step, first_stage, steps_left) = carried
        step = jnp.where(1.1 * step >= left, left, jnp.minimum(step, left / 2))

        def one_stage(index: Array, buffers: tuple[Array, Array]) -> tuple[Array, Array]:
            (slopes, slots), stage = buffers, first_stage + index
            trial = state + step * mixed(get(jnp.asarray(_MIXES), stage), slopes)
            slots = lax.dynamic_update_slice(slots, trial, (0, 0))
            if inputs:
                t, cubic = width - left + step * get(jnp.asarray(_TIMES), stage), get(grid.inputs, row)
                values = cubic[0] + t * (cubic[1] + t * (cubic[2] + t * cubic[3]))
                slots = lax.dynamic_update_slice(slots, values[:, None] + jnp.zeros(LANES), (states, 0))
            slots = run(lambda at: get(jobs.code, job, at), get(jobs.sizes, job), get, slots, encoding)[1]
            return put(slopes, slots[states + inputs : 2 * states + inputs], stage), slots

        slopes, slots = repeat(_STAGES - first_stage, one_stage, (slopes, slots))
        errors = step * mixed(RK45.E, slopes[:, :, 0]) / (grid.tolerance * get(grid.units, row))
        error = sum(jnp.abs(errors[at]) for at in range(states))
        is_good = error <= 1
        growth = jnp.clip(0.9 / jnp.sqrt(jnp.sqrt(error)), 0.2, 5)
        state = jnp.where(is_good, state + step * mixed(_MIXES[-1], slopes), state)
        slopes = put(slopes, jnp.where(is_good, slopes[-1], slopes[0]), 0)
        left, step = jnp.where(is_good, left - step, left), step * jnp.where(error < jnp.inf, growth, 0.1)
        steps_left = jnp.where(is_good | (step > SHORTEST_STEP * width), steps_left - 1, 0)
        return left, _Solver(state, slopes, slots, step, jnp.int32(1), steps_left)

    left, solver = lax.while_loop(lambda at: (at[0] > 0) & (at[1].steps_left > 0), try_step, (width, solver))
    return solver, left <= 0
