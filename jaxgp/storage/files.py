"""Writing a file so that a failure leaves the old one whole."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any


@contextlib.contextmanager
def replacing(path: str | os.PathLike, binary: bool = False) -> Iterator[IO[Any]]:
    """A new file, which takes the place of `path` once it is complete."""
    target, kind = Path(path), "b" * binary
    text: dict[str, Any] = {} if binary else {"encoding": "utf-8", "newline": ""}
    if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
        with target.open("w" + kind, **text) as file:
            yield file
        return
    target = target.resolve()
    draft = target.with_name(f".jaxgp-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("x" + kind, **text) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
