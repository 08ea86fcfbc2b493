"""Why JAX finds no NVIDIA GPU."""

import contextlib
import importlib.metadata
import os
import subprocess
import sys
from typing import NamedTuple

import jax


class Build(NamedTuple):
    """One of JAX's builds for CUDA, with the oldest driver and card that it takes."""

    extra: str
    plugin: str
    driver: int
    capability: float


class Card(NamedTuple):
    name: str
    driver: int
    capability: float


BUILDS = Build("cuda", "jax-cuda13-plugin", 580, 7.5), Build("cuda12", "jax-cuda12-plugin", 525, 5.2)


def why_no_gpu() -> str:
    """The first cause that applies, and its cure."""
    if sys.platform != "linux":
        return "JAX uses NVIDIA GPUs only on Linux; on Windows, use WSL 2."
    if (platforms := jax.config.values["jax_platforms"]) and not {"cuda", "gpu"} & set(platforms.split(",")):
        return f"JAX_PLATFORMS={platforms} leaves out cuda."
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides every card."
    if not (card := _first_card()):
        return (
            "nvidia-smi shows no card, so the card or its driver is missing, or hidden from this container."
        )
    found = f"The {card.name} has driver {card.driver} and compute capability {card.capability}"
    suitable = [b for b in BUILDS if card.driver >= b.driver and card.capability >= b.capability]
    if not suitable:
        return f"{found}, and JAX needs at least {BUILDS[-1].driver} and {BUILDS[-1].capability}."
    if installed := [build.plugin for build in suitable if _is_installed(build.plugin)]:
        return (
            f"{found}, which suit {installed[0]}. JAX_PLATFORMS=cuda makes JAX say why that does not start."
        )
    cure = f'pip install "jaxgp[{suitable[0].extra}]"'
    if _is_installed((newest := BUILDS[0]).plugin):
        needs = f"{newest.plugin} needs {newest.driver} and {newest.capability}"
        return f"{found}, but {needs}. Uninstall it and jax-cuda13-pjrt, and run: {cure}"
    return f"{found}, but JAX's build for it is not installed. Run: {cure}"


def _first_card() -> Card | None:
    command = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    with contextlib.suppress(OSError, ValueError, IndexError, subprocess.SubprocessError):
        lines = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
        name, driver, capability = lines.splitlines()[0].rsplit(", ", 2)
        return Card(name, int(driver.partition(".")[0]), float(capability))
    return None


def _is_installed(package: str) -> bool:
    return any(importlib.metadata.distributions(name=package))
