"""What a pickled estimator holds: the document of its model file, and its options as the user gave them."""

import io
import pickle
import sys
import types
from typing import Any

import cloudpickle

_MOVED = {"jaxgp.fitting.losses": "jaxgp.problem.losses", "jaxgp.fitting.rows": "jaxgp.problem.table"}
"""Modules that the pickles of release 0.2 name, which held the estimator's attributes themselves."""
_PYTHON = sys.implementation.cache_tag
_SINCE_3_15 = bytes([128, 0, 0, 0])
"""In the bytecode of every function: `RESUME` and its cache. Releases up to 0.5 did not name their Python."""
_REFUSAL = (
    "The function {!r} was pickled by another version of Python, and cannot run in this one. Give it anew: "
    "by set_params for a new fit, or by save and jaxgp.load(path, operators=[...]) for the fitted formula"
)

type Record = dict[str, Any]


def state_of(document: Record | None, attributes: Record, operators: Record) -> Record:
    """`operators` are those of the user's own that the document cannot define."""
    # Options may hold lambdas and closures, which `pickle` alone refuses.
    rest = cloudpickle.dumps(attributes | {"_operators": operators})
    return {"document": document, "cloudpickle": rest, "python": _PYTHON}


def read(state: Record) -> tuple[Record | None, Record, Record]:
    """The inverse of `state_of`. Earlier releases had no document, and 0.1 left the attributes bare."""
    if "cloudpickle" not in state:
        return None, state, {}
    attributes = _Unpickler(state).load()
    return state.get("document"), attributes, attributes.pop("_operators", {})


class _Unpickler(pickle.Unpickler):
    """A lambda is pickled as bytecode, which would crash any other version of Python."""

    def __init__(self, state: Record) -> None:
        super().__init__(io.BytesIO(state["cloudpickle"]))
        self._python = state.get("python")

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(_MOVED.get(module, module), name)
        if module.startswith("cloudpickle") and name == "_builtin_type":
            return lambda kind: self._code if kind == "CodeType" else found(kind)
        return found

    def _code(self, *fields: Any) -> types.CodeType:
        """The fields are those of `types.CodeType`."""
        operands, bytecode, name, cells = fields[0], fields[6], fields[11], fields[16]
        python = self._python or ("cpython-315" if _SINCE_3_15 in bytecode else "an older one")
        return types.CodeType(*fields) if python == _PYTHON else _refusing(name, operands, len(cells))


def _refusing(name: str, operands: int, cells: int) -> types.CodeType:
    """Code that only raises an error, for a function with that many operands and cells in its closure."""
    taken, held = ("".join(f"{kind}{at}, " for at in range(n)) for kind, n in (("x", operands), ("c", cells)))
    source = f"""
def outer({held}):
    def inner({taken}):
        raise ReferenceError({_REFUSAL.format(name)!r})
        return ({held})
    return inner
"""
    exec(source, namespace := dict[str, Any]())
    return namespace["outer"](*[None] * cells).__code__
