"""Writing a file so that neither a failure nor a slip in its name loses anything."""

import errno
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from lmpick.errors import OptionError

PathLike = str | os.PathLike[str]

OPENING_BYTES = 4096


@dataclass(frozen=True)
class Replaceable:
    """The files that an output may replace, known by how they open. A name proves nothing."""

    name: str
    opening: bytes  # a regular expression


_MODEL = rb'\s*\{\s*"format"\s*:\s*"lmpick model"'
_PROLOGUE = rb"(?:\xef\xbb\xbf)?(?>\s|<\?xml.*?>|<!--.*?-->)*"

SAVED_MODEL = Replaceable("a saved model", _MODEL)
HTML = Replaceable("an HTML page", _PROLOGUE + rb"<(?:!doctype\s+html|html|head|body)[\s>]")
TABLE = Replaceable("a table", rb"(?!" + _MODEL + rb")")
PICTURES = {
    ".png": Replaceable("a PNG picture", rb"\x89PNG"),
    ".svg": Replaceable("an SVG picture", _PROLOGUE + rb"<(?:!doctype\s+)?svg[\s>]"),
    ".pdf": Replaceable("a PDF file", rb"%PDF-"),
}


def check_replaceable(path: PathLike, inputs: Iterable[Path], kind: Replaceable) -> None:
    """Refuse a path that cannot be written, or holds an input or something of another kind."""
    target = Path(os.path.expanduser(path))
    with _writing(path):
        if target.is_char_device() or target.is_fifo():
            return
        if target.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not (folder := target.resolve().parent).exists():
            raise OptionError(f"Cannot write {path}: there is no folder {folder}.")
        tempfile.TemporaryFile(dir=folder).close()  # only a trial shows that the folder allows it
        if not target.exists():
            return
        if any(source.exists() and target.samefile(source) for source in inputs):
            raise OptionError(f"{path} is an input, and would be lost. Choose another name.")
        # A rename asks no leave of the file that it replaces, and root has leave for any.
        if not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            raise OptionError(f"{path} is read-only. Choose another name.")
        with target.open("rb") as stream:
            opening = stream.read(OPENING_BYTES)
    if opening and not re.match(kind.opening, opening, re.IGNORECASE | re.DOTALL):
        raise OptionError(
            f"{path} is not {kind.name}: it holds data that would be lost. "
            "Choose another name, or delete it first."
        )


@contextmanager
def replacing(
    path: PathLike, inputs: Iterable[Path] = (), kind: Replaceable = SAVED_MODEL
) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` once all of them are written."""
    check_replaceable(path, inputs, kind)
    target = Path(os.path.expanduser(path))
    with _writing(path):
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


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OptionError(f"Cannot write {path}: {error.strerror or error}.") from error
