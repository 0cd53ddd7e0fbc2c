"""Writing outputs so that none is left half-written or replaced unasked."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fetrack_ros.errors import InputError


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already: choose another name, or remove it")


@contextmanager
def staged(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """A place to write a file or folder, which moves to `path` only if the block completes."""
    if not overwrite or path.is_dir():
        refuse_existing(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        yield folder / path.name
        (folder / path.name).replace(path)
    finally:
        shutil.rmtree(folder)
