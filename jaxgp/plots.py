"""Plots of a fit, from plain arrays and frames. Each draws on `ax`, or on a new figure, and returns it."""

import contextlib
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from jaxgp.formulas.formula import Formula

MOST_POINTS = 4000
_PANEL = 4.2, 3.3
DATA, MODEL, GUIDE = "#0072b2", "#d55e00", "#777777"


def front(equations: Any, chosen: int | None = None, ax: Any = None) -> Any:
    """Loss against size, from a frame of `complexity`, `loss`, `equation` and perhaps `held_out`."""
    ax, sizes = axes(ax, "complexity", "loss"), np.asarray(equations["complexity"])
    lines = {"training": np.asarray(equations["loss"], float)}
    if "held_out" in equations:
        lines["held out"] = np.asarray(equations["held_out"], float)
    for (label, losses), style in zip(lines.items(), [(DATA, "o-"), (GUIDE, "s--")], strict=False):
        ax.plot(sizes, losses, style[1], color=style[0], ms=4, lw=1.2, drawstyle="steps-post", label=label)
    if chosen is not None:
        label = str(list(equations["equation"])[chosen])
        with contextlib.suppress(ValueError):  # it may call the user's own operators
            label = str(Formula.parse(label).rounded())
        label = _plain(label) if len(label) <= 32 else "chosen"
        ax.plot(
            sizes[chosen], lines["training"][chosen], "o", ms=11, mfc="none", mew=1.6, c=MODEL, label=label
        )
    return _as_losses(ax, np.concatenate(list(lines.values())))


def convergence(history: Any, ax: Any = None) -> Any:
    """The best loss by generation, from a frame like `history_`."""
    ax, best = axes(ax, "generation", "best loss"), np.asarray(history["best_fitness"], float)
    marker = "o" if len(best) < 30 else ""
    ax.plot(history.index, best, c=DATA, lw=1.5, marker=marker, ms=4, drawstyle="steps-post")
    return _as_losses(ax, best)


def fit(
    y: Any,
    prediction: Any,
    interval: Any = None,
    x: Any = None,
    x_name: str = "x",
    y_name: str = "y",
    ax: Any = None,
    formula: Formula | None = None,
) -> Any:
    """The rows and the curve against `x`, or without it, measured against predicted.

    `interval` is `(low, high)` for each row. A `formula` in `x` alone draws the curve between the rows too.
    """
    low, high = (None, None) if interval is None else interval
    rows, note = _rows(y=y, prediction=prediction, x=x, low=low, high=high)
    labels = (f"predicted {y_name}", f"measured {y_name}") if x is None else (x_name, y_name)
    ax, across, curve = axes(ax, *labels), rows.get("x", rows["prediction"]), rows["prediction"]
    _scatter(ax, across, rows["y"], note)
    along = across
    if x is not None and formula is not None and len(formula.variables) == 1:
        for name in rows.keys() - {"x"}:
            ax.update_datalim(np.column_stack([across, rows[name]]))
        ax.autoscale_view()
        ax.set_autoscaley_on(False)  # a pole between the rows must not set the scale
        along = np.union1d(across, np.linspace(across[0], across[-1], 400))
        curve = formula({formula.variables[0]: along})
    ax.plot(along, curve, c=MODEL, lw=1.5, label="perfect fit" if x is None else "model")
    if interval is not None:
        band = [curve + np.interp(along, across, rows[side] - rows["prediction"]) for side in ("low", "high")]
        ax.fill_between(along, *band, color=MODEL, alpha=0.18, lw=0, zorder=0, label="prediction interval")
    legend(ax)
    return ax


def residuals(
    y: Any, prediction: Any, ax: Any = None, y_name: str = "y", x: Any = None, x_name: str = "x"
) -> Any:
    """Measured minus predicted, against `x`, or without it, against predicted."""
    rows, note = _rows(y=y, prediction=prediction, x=x)
    ax = axes(ax, f"predicted {y_name}" if x is None else x_name, "measured − predicted")
    _scatter(ax, rows.get("x", rows["prediction"]), rows["y"] - rows["prediction"], note)
    ax.axhline(0, c=MODEL, lw=1.5)
    return ax


def overview(
    y: Any,
    prediction: Any,
    formula: Formula | str | None = None,
    *,
    interval: Any = None,
    x: Any = None,
    x_name: str = "x",
    y_name: str = "y",
    equations: Any = None,
    chosen: int | None = None,
    history: Any = None,
    first: Sequence[Callable[..., Any]] = (),
) -> Any:
    """A figure of the plots that apply, under the formula, or under any text given in its place.

    `first` are functions of `ax` that draw in place of the fit and the residuals.
    """
    curve = formula if isinstance(formula, Formula) else None
    panels: list[Callable[..., Any]] = list(first) or [
        partial(fit, y, prediction, interval, x, x_name, y_name, formula=curve),
        partial(residuals, y, prediction, y_name=y_name, x=x, x_name=x_name),
    ]
    if equations is not None and len(equations) > 1:
        if curve is not None:  # it knows how many digits it needs, which its text does not
            texts = [curve.rounded() if text == str(curve) else text for text in equations["equation"]]
            equations = {**equations, "equation": texts}
        panels.append(partial(front, equations, chosen))
    if history is not None and len(history) > 1:
        panels.append(partial(convergence, history))
    down, across = (2, 2) if len(panels) == 4 else (1, len(panels))
    figure = pyplot().figure(figsize=(across * _PANEL[0], down * _PANEL[1] + 0.5), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.1, h_pad=0.1)
    for at, draw in enumerate(panels, 1):
        draw(ax=figure.add_subplot(down, across, at))
    if formula is not None:
        _entitle(figure, formula, y_name)
    return figure


def _entitle(figure: Any, formula: Formula | str, y_name: str) -> None:
    """Typeset the formula if matplotlib's small TeX can, in one line; else write it as text."""
    if isinstance(formula, Formula):
        math = f"{Formula((0,), (y_name,)).latex()} = {formula.latex()}"
        math = re.sub(r"\\ensuremath\{(\\\w+)\}", r"}\1\\text{", math).replace(r"\text{}", " ")
        math = re.sub(r"(?<!\{)\\frac", r"\\dfrac", math.replace(r"\_", "_"))
        if not re.search(r"\\text\{[^}]*\\", math):  # its \text knows no escapes
            title = figure.suptitle(f"${math}$", fontsize="large")
            with contextlib.suppress(ValueError):
                if title.get_window_extent().width < 0.97 * figure.bbox.width:
                    return
        formula = f"{y_name} = {formula.rounded()}"
    lines = textwrap.wrap(_plain(formula), int(11 * figure.get_figwidth()), max_lines=4, placeholder=" …")
    figure.suptitle("\n".join(lines), fontsize="medium")


def _rows(**given: Any) -> tuple[dict[str, np.ndarray], str]:
    """The rows to draw, from left to right, and a note on any that are left out."""
    columns = {
        name: np.asarray(column, float).ravel() for name, column in given.items() if column is not None
    }
    total = len(columns["y"])
    for name, column in columns.items():
        if len(column) != total:
            raise ValueError(f"{name} has {len(column)} values, but y has {total}")
    across = columns.get("x", columns["prediction"])
    with np.errstate(all="ignore"):
        errors = columns["y"] - columns["prediction"]
    kept = np.flatnonzero(np.isfinite(errors) & np.isfinite(across))
    if not len(kept):
        raise ValueError("No row has a finite value and a finite prediction, so there is nothing to draw")
    notes = [f"{total - len(kept):,} of {total:,} rows undefined"] if len(kept) < total else []
    if len(kept) > MOST_POINTS:  # the extremes stay, so that a sample hides no gross outlier
        ends = [pick(line) for line in (errors[kept], across[kept]) for pick in (np.argmin, np.argmax)]
        kept = kept[np.union1d(np.random.default_rng(0).choice(len(kept), MOST_POINTS, replace=False), ends)]
        notes.append(f"a sample of {total:,} rows")
    kept = kept[np.argsort(across[kept])]
    return {name: column[kept] for name, column in columns.items()}, "; ".join(notes)


def _scatter(ax: Any, across: np.ndarray, up: np.ndarray, note: str) -> None:
    size, alpha, layer = (14, 0.75, 3) if len(up) <= 600 else (6, 0.4, 1)  # a cloud would hide the line
    ax.scatter(across, up, size, DATA, alpha=alpha, lw=0, zorder=layer, label="data")
    if note:
        ax.set_title(note, loc="right", fontsize="x-small", color=GUIDE, pad=20)


def _as_losses(ax: Any, losses: np.ndarray) -> Any:
    """A log scale where the losses span decades; one that reaches zero if any is zero."""
    positive = losses[(losses > 0) & np.isfinite(losses)]
    if len(positive) and positive.max() > 30 * positive.min() and not (losses < 0).any():
        if (losses == 0).any():
            least = 10 ** np.floor(np.log10(positive.min()))
            gap = max(1, np.log10(positive.max() / least) / 6)
            ax.set_yscale("symlog", linthresh=least, linscale=gap)
            ax.yaxis.get_major_locator().set_params(numticks=7)
        else:
            ax.set_yscale("log")
    ax.locator_params("x", integer=True, min_n_ticks=1)
    if len(ax.lines) > 1:
        legend(ax)
    return ax


def _plain(text: str) -> str:
    """With no dollar sign that could start mathematics."""
    return text.replace("$", r"\$")


def axes(ax: Any, x_label: str, y_label: str) -> Any:
    if ax is None:
        ax = pyplot().figure(figsize=_PANEL, layout="constrained").add_subplot()
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Any) -> None:
    """In a row above the axes, where it covers nothing."""
    spacing = {"columnspacing": 1, "handlelength": 1.2, "handletextpad": 0.4, "borderaxespad": 0}
    ax.legend(frameon=False, fontsize="small", loc="lower left", bbox_to_anchor=(0, 1), ncols=3, **spacing)


def pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib, which is in the extra `plot`: pip install matplotlib"
        ) from error
    return plt
