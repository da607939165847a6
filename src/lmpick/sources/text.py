"""Bytes as text: decompressed, decoded, and with one kind of line end."""

import importlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from lmpick.errors import DataError
from lmpick.sources.failures import failing_as
from lmpick.sources.options import option
from lmpick.sources.paths import File

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SAMPLE_BYTES = 200_000
_MOST_SAMPLES = 400


def encoding_of(content: File | bytes, name: str) -> str:
    """chardet's verdict on the first stretch that is not plain ASCII, which tells it nothing."""
    with failing_as(f"{name} cannot be read"), _open_bytes(content) as stream:
        samples = islice(iter(lambda: stream.read(_SAMPLE_BYTES), b""), _MOST_SAMPLES)
        sample = next((s for s in samples if not s.isascii() or b"\0" in s), None)
        if sample is None:
            return "utf-8"
        sample += stream.read(100)  # the rest of a character that the stretch may end in
    import chardet

    encoding = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)[
        "encoding"
    ]
    if encoding is None:
        raise DataError(
            f"{name} is not text. Workbooks, Parquet and other formats are known by their "
            "extension; for text in a rare encoding, pass encoding= (--encoding)."
        )
    return encoding


@contextmanager
def open_text(content: File | bytes, name: str, encoding: str, skip: int) -> Iterator[IO[str]]:
    with failing_as(f"{name} cannot be read"), _open_bytes(content) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding)
            for _ in islice(text, skip):
                pass
            yield text
        except UnicodeError:
            other = "utf-8" if "1252" in encoding else "cp1252"
            raise DataError(
                f"{name} is not valid {encoding} text. Name its encoding, such as "
                f"{option('encoding', other)}."
            ) from None


def _open_bytes(content: File | bytes) -> Any:
    if isinstance(content, bytes):
        return io.BytesIO(content)
    module = COMPRESSIONS.get(content.path.suffix.lower(), "io")
    return importlib.import_module(module).open(content.path, "rb")
