"""During an estimator's fit, only work that is large enough to gain leaves the CPU."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import jax

from jaxgp_kernels.devices import (
    Device,
    default_device,
    is_sparing,
    local_devices,
    request,
    spans_hosts,
    using_devices,
)

LEAST_SECONDS = 0.01
"""What a call must take on the CPU to repay its transfers, its launches and its share of a compile."""
FAST_FLOAT64 = ("6.0", "7.0", "8.0", "9.0", "10.0", "gfx9")
"""Cards for data centres. The others take 32 to 64 times as long for float64 as for float32."""

_is_auto: ContextVar[bool] = ContextVar("is_auto", default=False)


@contextlib.contextmanager
def offloading(device: Any) -> Iterator[None]:
    """As `using_devices`, but JAX's default device is a CPU, so that an accelerator gets only what is sent."""
    is_auto = isinstance(device, str) and device == "auto"
    tokens = _is_auto.set(is_auto), is_sparing.set(True)
    try:
        with using_devices(default_device() if is_auto and default_device().platform != "cpu" else device):
            yield
    finally:
        _is_auto.reset(tokens[0])
        is_sparing.reset(tokens[1])


def follow(X: Any) -> None:
    """For the rest of an `offloading("auto")` block, use the devices that the caller has put `X` on."""
    if _is_auto.get() and isinstance(X, jax.Array) and X.committed and X.is_fully_addressable:
        request(tuple(sorted(X.devices(), key=lambda device: device.id)))


def is_worth_sending(seconds: float, in_float64: bool = False) -> bool:
    """Whether a call that takes about that long on the CPU should go to the devices in use."""
    is_slow = in_float64 and not _has_fast_float64(local_devices()[0])
    return not is_sparing.get() or (seconds >= LEAST_SECONDS and not is_slow)


def where_it_gains(seconds: float, in_float64: bool) -> contextlib.AbstractContextManager[None]:
    """A block for such calls on a table that the hosts may share, in which case all must take part."""
    first, *others = local_devices()
    is_lone_cpu = first.platform == "cpu" and not others
    stays = is_lone_cpu or spans_hosts() or is_worth_sending(seconds, in_float64)
    return contextlib.nullcontext() if stays else using_devices("cpu")


def _has_fast_float64(device: Device) -> bool:
    return device.platform == "cpu" or str(getattr(device, "compute_capability", "")).startswith(FAST_FLOAT64)
