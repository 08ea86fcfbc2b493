"""The data against the simulation: each state over time, and a phase portrait."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxgp.dynamics.equations import Equations
from jaxgp.dynamics.series import Trajectory, interpolated
from jaxgp.plots import DATA, GUIDE, MODEL, MOST_POINTS, axes, pyplot

CURVE_POINTS = 1500


def overview(equations: Equations, trajectories: Sequence[Trajectory], interpolation: str) -> Any:
    names, measured = equations.states, trajectories[0].X.shape[1]
    figure = pyplot().figure(figsize=(10, 1.2 + max(1.5 * measured, 3.2)), layout="constrained")
    grid = figure.add_gridspec(measured, 2, width_ratios=[3, 2])
    panels = [axes(figure.add_subplot(grid[at, 0]), "time", names[at]) for at in range(measured)]
    portrait = axes(figure.add_subplot(grid[:, 1]), *(*names, f"{names[0]}'")[:2])
    stride = 1 + sum(len(trajectory.t) for trajectory in trajectories) // MOST_POINTS
    for trajectory in trajectories:
        (t, X, inputs), start = trajectory, equations.following(trajectory, interpolation)[0]
        times = np.union1d(t, np.linspace(t[0], t[-1], CURVE_POINTS))
        inputs = interpolated(t, inputs, interpolation)(times)
        path = equations.simulated(start, times, inputs, "hold" if interpolation == "hold" else "linear")
        for ax, x, curve in zip(panels, X.T, path.T, strict=False):
            _draw(ax, (t[::stride], x[::stride]), (times, curve))
        across, up = np.hstack([path, equations(np.hstack([path, inputs]))]).T[:2]
        _draw(portrait, X[::stride, :2].T if measured > 1 else None, (across, up))
    if len(names) == len(equations.formulas[0].columns) == 2:
        _draw_flow(portrait, equations)
    handles = [part[:2] for part in panels[0].get_legend_handles_labels()]
    figure.legend(*handles, loc="outside lower center", ncols=2, frameon=False)
    lines = Equations(tuple(formula.rounded(4) for formula in equations.formulas), equations.scales).lines()
    shown = [line if len(line) <= 120 else line[:119] + "…" for line in lines]
    figure.suptitle("\n".join(shown), fontsize="medium", parse_math=False)
    return figure


def _draw(ax: Any, points: Any, curve: tuple[np.ndarray, np.ndarray]) -> None:
    if points is not None:
        ax.scatter(*points, 9, DATA, alpha=0.6, lw=0, label="data")
    # A simulation that runs away must not set the scale.
    is_near = np.ones(len(curve[0]), bool)
    for measured, simulated in zip(() if points is None else points, curve, strict=False):
        is_near &= np.abs(simulated - np.mean(measured)) <= 3 * (np.ptp(measured) or np.inf)
    ax.plot(*np.where(is_near, curve, np.nan), c=MODEL, lw=1.2, label="simulation")


def _draw_flow(ax: Any, equations: Equations) -> None:
    limits = ax.get_xlim(), ax.get_ylim()
    across, up = np.meshgrid(*(np.linspace(low, high, 25) for low, high in limits))
    slopes = equations(np.column_stack([across.ravel(), up.ravel()])).T.reshape(2, *across.shape)
    ax.streamplot(across, up, *np.ma.masked_invalid(slopes), 0.6, 0.4, GUIDE, arrowsize=0.6, zorder=0)
    ax.set(xlim=limits[0], ylim=limits[1])
