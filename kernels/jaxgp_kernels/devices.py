"""Where the kernels run, and how hosts that each hold some rows share what they find."""

import contextlib
import copyreg
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np
lazy import cloudpickle
lazy from jax.experimental.multihost_utils import process_allgather

from jaxgp_kernels.gpu.diagnosis import why_no_gpu
from jaxgp_kernels.padding import rounded_up

Device = Any
PLATFORMS = ("cpu", "gpu", "tpu")

_requested: ContextVar[tuple[Device, ...]] = ContextVar("devices", default=())
is_sparing: ContextVar[bool] = ContextVar("is_sparing", default=False)
"""Whether JAX's default device stays a CPU, whatever devices are in use. See `offloading`."""


@contextlib.contextmanager
def using_devices(device: Any) -> Iterator[None]:
    """Run the block on `device`. Several devices each take a share of the rows.

    "auto" is JAX's default device, and "cpu", "gpu" or "tpu" the first of that kind. A `jax.Device` or
    a list names devices of this process. "all" is every device of every process of `jax.distributed`:
    each process then makes the same calls, with its own rows.
    """
    devices = _resolved(device)
    token = _requested.set(devices)
    try:
        first = local_devices()[0]
        first = jax.local_devices(backend="cpu")[0] if is_sparing.get() and first.platform != "cpu" else first
        # Naming the device that is the default already would compile everything once more.
        with contextlib.nullcontext() if first == default_device() else jax.default_device(first):
            yield
    finally:
        _requested.reset(token)


def request(devices: tuple[Device, ...]) -> None:
    """Change the devices for the rest of the `using_devices` block."""
    _requested.set(devices)


def requested_devices() -> tuple[Device, ...]:
    """Those of `using_devices`; none if the choice is left to JAX."""
    return _requested.get()


def local_devices() -> tuple[Device, ...]:
    """The devices in use that belong to this process."""
    own = tuple(device for device in _requested.get() if device.process_index == jax.process_index())
    return own or (default_device(),)


def default_device() -> Device:
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def host_device() -> Any:
    """What to give `jax.default_device` for work on the CPU. A needless change would compile anew."""
    return jax.default_device.value if default_device().platform == "cpu" else "cpu"


def spans_hosts() -> bool:
    return any(device.process_index != jax.process_index() for device in _requested.get())


def from_every_host(tree: Any) -> Any:
    """Every host's NumPy arrays, stacked along a new first axis. All hosts must call this together."""
    if not spans_hosts():
        return jax.tree.map(lambda array: np.asarray(array)[None], tree)
    with jax.enable_x64(), naming_lost_hosts():  # 64-bit numbers would be rounded on the way
        return process_allgather(tree)


def from_first_host(message: Any) -> Any:
    """The first host's message, which may be any object. All hosts must call this together."""
    payload = np.frombuffer(cloudpickle.dumps(message), np.uint8)
    size = int(from_every_host(len(payload))[0])
    return cloudpickle.loads(from_every_host(np.resize(payload, rounded_up(size, 4096)))[0, :size].tobytes())


@contextlib.contextmanager
def naming_lost_hosts() -> Iterator[None]:
    """Say what an error from the transport between hosts means."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not any(transport in str(error).lower() for transport in ("gloo", "nccl")):
            raise
        raise ConnectionError(
            f"Process {jax.process_index()} of {jax.process_count()} lost contact with another process, "
            "which has probably stopped. Look for the cause in the other processes' output."
        ) from error


def _resolved(device: Any) -> tuple[Device, ...]:
    if isinstance(device, str) and device in ("auto", "all"):
        return tuple(jax.devices()) if device == "all" else ()
    if isinstance(device, str) and device in PLATFORMS:
        try:
            return (jax.local_devices(backend=device)[0],)
        except RuntimeError as error:
            hint = f" {why_no_gpu()}" if device == "gpu" else ""
            raise ValueError(f"device={device!r}, but JAX finds only {jax.local_devices()}.{hint}") from error
    devices = tuple(device) if isinstance(device, list | tuple) else (device,)
    if not devices or not all(isinstance(each, jax.Device) for each in devices):
        raise ValueError(
            "device must be 'auto', 'cpu', 'gpu', 'tpu', 'all', a jax.Device or a list of them, "
            f"not {device!r}"
        )
    if len(set(devices)) < len(devices) or len({each.platform for each in devices}) > 1:
        raise ValueError(f"The devices must be distinct and of one kind, not {list(devices)}")
    if any(each.process_index != jax.process_index() for each in devices):
        raise ValueError(f"Some of {list(devices)} belong to another process. Use device='all' to span hosts")
    return devices


def device_named(platform: str, number: int) -> Any:
    """That device, or "auto" on a machine that lacks it, so that a stored model still opens."""
    with contextlib.suppress(RuntimeError):
        return next((device for device in jax.devices(platform) if device.id == number), "auto")
    return "auto"


# A device can be an estimator's option, which scikit-learn copies and pickles.
copyreg.pickle(jax.Device, lambda device: (device_named, (device.platform, device.id)))
