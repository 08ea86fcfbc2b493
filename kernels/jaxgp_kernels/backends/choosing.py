"""Which back end a device gets."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar

import jax
from jax import Array

from jaxgp_kernels.cpu.loops import is_tracing
from jaxgp_kernels.devices import Device
from jaxgp_kernels.sharding import devices_for

FUSED_BY_DEFAULT = False
"""Whether Hopper and later get the fused kernel unasked. Set it once the `gpu` tests have passed on one."""
CHOICES = ("auto", "portable", "fused")

_requested: ContextVar[str | None] = ContextVar("backend", default=None)


@contextlib.contextmanager
def using_backend(name: str) -> Iterator[None]:
    """In the block, `name` takes the place of the variable `JAXGP_BACKEND`."""
    token = _requested.set(name)
    try:
        yield
    finally:
        _requested.reset(token)


def backend_for(device: Device) -> str:
    """One of "cpu", "portable" and "fused". On request, the portable one runs even on a CPU."""
    asked = _requested.get() or os.environ.get("JAXGP_BACKEND") or "auto"
    if asked not in CHOICES:
        raise ValueError(f"JAXGP_BACKEND must be one of {', '.join(CHOICES)}, not {asked!r}")
    if asked == "portable":
        return "portable"
    if device.platform == "cpu":
        return "cpu"
    return "fused" if (asked == "fused" or FUSED_BY_DEFAULT) and _is_hopper_or_later(device) else "portable"


def backends_for(X: Array) -> tuple[str, ...]:
    """The back end for a table. A `jit` hides where it lies, so the CPU's may have to come first."""
    if not is_tracing():
        return (backend_for(next(iter(devices_for(X)))),)
    device = jax.local_devices()[0]
    return (backend_for(device),) if device.platform == "cpu" else ("cpu", backend_for(device))


def _is_hopper_or_later(device: Device) -> bool:
    major = str(getattr(device, "compute_capability", "")).partition(".")[0]  # AMD's reads "gfx942"
    return major.isdigit() and int(major) >= 9
