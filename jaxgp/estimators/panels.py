"""The pictures of a fit that suit counts, groups, classes and features. Each draws on `ax`."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy from sklearn.calibration import calibration_curve

from jaxgp import plots
from jaxgp.estimators.counts import deviances
from jaxgp.estimators.summary import printable

MOST_CURVES, MOST_LABELS, BINS = 40, 10, 10


def deviance_residuals(y: np.ndarray, means: np.ndarray, y_name: str, ax: Any) -> None:
    """For counts these have an even spread, which plain residuals do not."""
    plots.residuals(means + np.sign(y - means) * np.sqrt(deviances(y, means).clip(0)), means, ax, y_name)
    ax.set_ylabel("deviance residual")


def groups(
    across: np.ndarray,
    y: np.ndarray,
    codes: np.ndarray,
    labels: Sequence[Any],
    curve: Callable[[int, np.ndarray], np.ndarray],
    names: tuple[str, str],
    ax: Any,
) -> None:
    """Each group's rows and its `curve(group, points)`, in a colour of its own."""
    ax, present = plots.axes(ax, *names), np.unique(codes)
    shown = present[:: -(-len(present) // MOST_CURVES)]
    for at, group in enumerate(shown):
        rows = _thinned(np.flatnonzero(codes == group), len(shown))
        ax.scatter(across[rows], y[rows], 12, f"C{at % 10}", alpha=0.7, lw=0)
    ax.autoscale_view()
    ax.set_autoscaley_on(False)  # a pole between the rows must not set the scale
    for at, group in enumerate(shown):
        points = np.linspace(across[codes == group].min(), across[codes == group].max(), 200)
        ax.plot(points, curve(group, points), c=f"C{at % 10}", lw=1.2)
    _legend(ax, ax.lines, [labels[group] for group in shown])
    if len(shown) < len(present):
        ax.set_title(f"{len(shown)} of {len(present):,} groups", loc="right", fontsize="x-small")


def calibration(codes: np.ndarray, probabilities: np.ndarray, labels: Sequence[Any], ax: Any) -> None:
    """For each class, how often it came true among rows of like probability."""
    ax, first = plots.axes(ax, "predicted probability", "observed share"), int(len(labels) == 2)
    bins = int(np.clip(len(codes) // 30, 3, BINS))
    for at in range(first, len(labels)):
        shares, chances = calibration_curve(
            codes == at, probabilities[:, at], pos_label=True, n_bins=bins, strategy="uniform"
        )
        ax.plot(chances, shares, "o-", c=f"C{at % 10}", ms=4, lw=1.2)
    _legend(ax, ax.lines, labels[first:])
    ax.plot([0, 1], [0, 1], "--", c="grey", lw=1, zorder=0)


def confusion(codes: np.ndarray, predicted: np.ndarray, labels: Sequence[Any], ax: Any) -> None:
    counts = np.bincount(codes * len(labels) + predicted, minlength=len(labels) ** 2).reshape(len(labels), -1)
    ax = plots.axes(ax, "predicted class", "true class")
    ax.imshow(counts, cmap="Blues", aspect="auto")
    if len(labels) <= MOST_LABELS:
        for set_ticks in ax.set_xticks, ax.set_yticks:
            set_ticks(range(len(labels)), list(map(_text, labels)), parse_math=False)
        for (row, column), count in np.ndenumerate(counts):
            ax.text(column, row, count, ha="center", va="center", c="w" if count > counts.max() / 2 else "k")


def feature(values: np.ndarray, y: np.ndarray, text: str, y_name: str, ax: Any) -> None:
    rows = _thinned(np.arange(len(y)), 1)
    plots.axes(ax, textwrap.fill(printable(text), 45), y_name).scatter(
        values[rows], y[rows], 8, alpha=0.6, lw=0
    )


def _thinned(rows: np.ndarray, shares: int) -> np.ndarray:
    return rows[:: 1 + len(rows) * shares // plots.MOST_POINTS]


def _legend(ax: Any, handles: Any, labels: Sequence[Any]) -> None:
    if len(labels) <= MOST_LABELS:
        for text in ax.legend(
            list(handles), list(map(_text, labels)), frameon=False, fontsize="x-small"
        ).get_texts():
            text.set_parse_math(False)


def _text(label: Any) -> str:
    return printable(str(label))[:24]
