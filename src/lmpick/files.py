"""Writing a file so that a failure loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from lmpick.errors import OptionError

PathLike = str | os.PathLike[str]

DATA_SUFFIXES = {
    *[
        ".csv",
        ".tsv",
        ".txt",
        ".dat",
        ".gz",
        ".bz2",
        ".xz",
        ".parquet",
        ".pq",
        ".arrow",
        ".feather",
    ],
    *[".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".sav", ".dta", ".sas7bdat", ".xpt"],
}


@contextmanager
def replacing(
    path: PathLike, inputs: Iterable[Path] = (), *, table: bool = False
) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` once all of them are written.

    A frame does not know its file, so only a `table` may replace a file that is named as data.
    """
    try:
        target = Path(os.path.expanduser(path))
        if target.is_file():
            if any(source.exists() and target.samefile(source) for source in inputs):
                raise OptionError(f"{path} is an input, and would be lost. Choose another name.")
            if not table and target.suffix.lower() in DATA_SUFFIXES:
                raise OptionError(f"{path} holds data, which would be lost. Choose another name.")
        if target.is_char_device() or target.is_fifo():  # renaming would destroy these
            with target.open("wb") as stream:
                yield stream
            return
        target = target.resolve()
        draft = target.parent / f".lmpick-{secrets.token_hex(6)}.tmp"
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OptionError(f"Cannot write {path}: {error.strerror or error}.") from error
