"""`jaxgp show`."""

from jaxgp.cli.display import show_model
from jaxgp.cli.errors import plain_errors
from jaxgp.cli.options import Json, Model
lazy from jaxgp import load


def show(model: Model, as_json: Json = False) -> None:
    """Print a model's front, and its chosen formula last."""
    with plain_errors():
        show_model(load(model), as_json)
