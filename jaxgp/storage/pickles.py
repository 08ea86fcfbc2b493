"""What a pickled estimator holds: the document of its model file, and its options as the user gave them."""

import io
import pickle
from typing import Any

import cloudpickle

_MOVED = {"jaxgp.fitting.losses": "jaxgp.problem.losses", "jaxgp.fitting.rows": "jaxgp.problem.table"}
"""Modules that the pickles of release 0.2 name, which held the estimator's attributes themselves."""


Record = dict[str, Any]


def state_of(document: Record | None, attributes: Record, operators: Record) -> Record:
    """`operators` are those of the user's own that the document cannot define."""
    # Options may hold lambdas and closures, which `pickle` alone refuses.
    return {"document": document, "cloudpickle": cloudpickle.dumps(attributes | {"_operators": operators})}


def read(state: Record) -> tuple[Record | None, Record, Record]:
    """The inverse of `state_of`. Earlier releases had no document, and 0.1 left the attributes bare."""
    if "cloudpickle" not in state:
        return None, state, {}
    attributes = _Unpickler(io.BytesIO(state["cloudpickle"])).load()
    return state.get("document"), attributes, attributes.pop("_operators", {})


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(_MOVED.get(module, module), name)
