"""From what the user typed to the files that it names."""

import glob
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from lmpick.errors import DataError, listing, suggestion
from lmpick.sources.failures import failing_as

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_PARQUET_OPENING = b"PAR1\x15"  # the magic number, and the first field of a page or a footer
_PRIVATE = ("_", ".")  # how writers begin the names of their unfinished and private files
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_TABLE_LOGS = {
    "_delta_log": ("a Delta", "pl.read_delta"),
    "metadata/*.metadata.json": ("an Iceberg", "pl.scan_iceberg"),
}


@dataclass(frozen=True)
class File:
    """A file as it was when opened. Rows of two versions must never meet in one fit."""

    name: str
    path: Path
    size: int
    modified: int
    keys: dict[str, str | None]  # from folders such as year=2024, which stand for columns
    is_parquet: bool

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @contextmanager
    def reading(self, how: str = "") -> Iterator[None]:
        self._check_unchanged()
        with failing_as(f"{self.name} cannot be read{how}"):
            yield
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        with failing_as(f"{self.name} can no longer be read"):
            now = self.path.stat()
        if (now.st_size, now.st_mtime_ns) != (self.size, self.modified):
            raise DataError(f"{self.name} has changed since it was opened. Open it again.")


def find_files(given: str) -> tuple[list[File], tuple[str, ...]]:
    """The file of that very name; else a folder's Parquet files, or a glob's matches, sorted.

    With them comes a note on any files of the folder that are left out.
    """
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", given):
        raise DataError(f"{given} is a URL, and lmpick reads only local files. Download it first.")
    if not given:
        raise DataError("The path of the data is empty.")
    with failing_as(f"{given[:200]} cannot be opened"):
        path = located(given)
        if path.is_dir():
            files, notes = _with_folders([], [path], len(path.parts))
            if not files:
                raise DataError(
                    f"{path} is a folder without Parquet files. Name a file, or several with a "
                    f"pattern such as {path / '*.csv'}."
                )
            return files, notes
        if path.exists():
            return [_file(given, path, len(path.parts))], ()
        matches = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        named = len(list(takewhile(lambda part: not glob.has_magic(part), path.parts)))
        files = [_file(str(match), match, named) for match in matches if match.is_file()]
        # Spark writes a table as a folder, even under a name such as 2024.parquet.
        folders = [m for m in matches if m.is_dir() and not m.name.startswith(_PRIVATE)]
        only_parquet = all(file.is_parquet for file in files)
        if (found := _with_folders(files, folders if only_parquet else [], named))[0]:
            return found
        if glob.has_magic(given):
            raise DataError(f"No file matches {given}.")
        near = suggestion(path.name, (other.name for other in path.parent.glob("*")))
    raise DataError(f"There is no file {given}.{' ' + near if near.startswith('Did') else ''}")


def located(given: str) -> Path:
    return Path(given) if Path(given).exists() else Path(given).expanduser()


def _with_folders(
    files: list[File], folders: list[Path], named_parts: int
) -> tuple[list[File], tuple[str, ...]]:
    """These files and the folders' Parquet files, each once, however many links lead to it."""
    inside = [_file(str(path), path, named_parts) for each in folders for path in _files_in(each)]
    distinct: dict[object, File] = {}
    for file in sorted([*files, *(f for f in inside if f.is_parquet)], key=lambda f: f.name):
        distinct.setdefault((file.path.resolve(), *file.keys.items()), file)
    others = sorted({file.name for file in inside if not file.is_parquet})
    note = (
        f"Reading left out {listing(others, 3)}, which {'are' if others[1:] else 'is'} not Parquet."
    )
    return list(distinct.values()), (note,) if others else ()


def _files_in(folder: Path) -> list[Path]:
    import pyarrow as pa
    from pyarrow import dataset

    for link in folder.rglob("*"):  # pyarrow would pass over it, and its rows would be lost
        private = any(part.startswith(_PRIVATE) for part in link.relative_to(folder).parts)
        if not (private or link.exists()):
            raise DataError(f"{link} is a link to {link.readlink()}, which does not exist.")
    # With a schema of its own, pyarrow opens none of the files.
    root = folder.absolute()
    found = dataset.dataset(root, pa.schema([]), "parquet", ignore_prefixes=list(_PRIVATE)).files
    return [folder / Path(name).relative_to(root) for name in found]


def _file(name: str, path: Path, named_parts: int) -> File:
    is_parquet = path.suffix.lower() in PARQUET_SUFFIXES
    if not is_parquet and path.is_file():  # Hive and Athena give their files no suffix
        with path.open("rb") as stream:
            is_parquet = stream.read(len(_PARQUET_OPENING)) == _PARQUET_OPENING
    if is_parquet and named_parts < len(path.parts):
        _check_not_a_table(path.absolute().parents)
    folders = [map(unquote, folder.partition("=")) for folder in path.parts[named_parts:-1]]
    keys = {
        key: None if value == _NO_KEY else value for key, sign, value in folders if key and sign
    }
    status = path.stat()
    return File(name, path.absolute(), status.st_size, status.st_mtime_ns, keys, is_parquet)


def _check_not_a_table(folders: Iterable[Path]) -> None:
    """Such a table keeps the files of its deleted rows, and only its log tells them apart."""
    for folder in folders:
        for log, (kind, reader) in _TABLE_LOGS.items():
            if any(folder.glob(log)):
                raise DataError(
                    f"{folder} is {kind} table, whose files include deleted rows. Read it with "
                    f"{reader}, and pass the frame."
                )
