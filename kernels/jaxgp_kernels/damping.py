"""The one rule that steers Levenberg-Marquardt: in the CPU's kernel, on accelerators and in NumPy."""

from typing import Any, NamedTuple

FIRST_DAMPING, MOST_DAMPING = 1e-4, 1e10
FASTEST_EASING, FIRST_GROWTH = 0.1, 8.0


class Damping(NamedTuple):
    """Nielsen's rule, for one problem or an array of them."""

    factor: Any
    """The share of each parameter's own curvature that is added to it."""
    growth: Any
    """What the factor is multiplied by if the next step fails."""

    def after(self, gain: Any, promise: Any) -> Damping:
        """After a step that lowered the loss by `gain`, where the linear model had promised `promise`."""
        xp, has_gained = self.factor.__array_namespace__(), gain > 0
        easing = xp.maximum(FASTEST_EASING, 1 - (2 * xp.minimum(gain / promise, 1) - 1) ** 3)
        factor = self.factor * xp.where(has_gained, easing, self.growth)
        least = 10 * xp.finfo(factor.dtype).eps
        return Damping(xp.maximum(factor, least), xp.where(has_gained, FIRST_GROWTH, 2 * self.growth))


class Stop(NamedTuple):
    """A fit ends after `steps`, or once a step promises under `tolerance` of the loss above `floor`."""

    steps: Any
    tolerance: Any = 0.0
    floor: Any = 0.0

    def goes_on(self, loss: Any, promise: Any, damping: Damping) -> Any:
        return (promise > self.tolerance * abs(loss - self.floor)) & (damping.factor < MOST_DAMPING)


def damped_steps(grams: Any, scales: Any, damping: Damping) -> tuple[Any, Any]:
    """Each problem's step and the gain that it promises, from normal equations with the residual last.

    Parameters are damped in proportion to their `scales`, so units do not matter. One with none stays.
    """
    xp = grams.__array_namespace__()
    is_used = (scales > 0) & (scales < xp.inf)
    units = xp.where(is_used, scales, xp.inf) ** -0.5
    curvature = xp.where(is_used[:, None] & is_used[..., None], grams[:, :-1, :-1], 0)
    pull, factor = xp.where(is_used, grams[:, -1, :-1], 0) * units, damping.factor[:, None]
    system = curvature * units[:, None] * units[..., None]
    system += factor[..., None] * xp.eye(scales.shape[1], dtype=grams.dtype)
    steps = xp.linalg.solve(system, pull[..., None])[..., 0]
    return units * steps, (steps * (pull + factor * steps)).sum(axis=1)
