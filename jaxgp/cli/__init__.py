"""The command line. Commands import what they need as they run, so that `--help` is instant."""

from jaxgp.cli.commands import app

__all__ = ["app"]
