"""From what the user typed to the files that it names."""

import glob
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from lmpick.errors import DataError, suggestion
from lmpick.sources.failures import failing_as

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


@dataclass(frozen=True)
class File:
    """A file as it was when opened. Rows of two versions must never meet in one fit."""

    name: str
    path: Path
    size: int
    modified: int
    folders: tuple[str, ...]  # those between what the user named and the file

    def check_unchanged(self) -> None:
        with failing_as(f"{self.name} can no longer be read"):
            now = self.path.stat()
        if (now.st_size, now.st_mtime_ns) != (self.size, self.modified):
            raise DataError(f"{self.name} has changed since it was opened. Open it again.")


def find_files(given: str) -> list[File]:
    """The file of that very name; else a folder's Parquet files, or a glob's matches, sorted."""
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", given):
        raise DataError(f"{given} is a URL, and lmpick reads only local files. Download it first.")
    if not given:
        raise DataError("The path of the data is empty.")
    with failing_as(f"{given[:200]} cannot be opened"):
        path = Path(given) if Path(given).exists() else Path(given).expanduser()
        if path.is_dir():
            return [_file(str(found), found, len(path.parts)) for found in _parquet_files(path)]
        if path.exists():
            return [_file(given, path, len(path.parts))]
        matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
        named = len(list(takewhile(lambda part: not glob.has_magic(part), path.parts)))
        if files := [_file(str(match), match, named) for match in matches if match.is_file()]:
            return files
        if glob.has_magic(given):
            raise DataError(f"No file matches {given}.")
        near = suggestion(path.name, (other.name for other in path.parent.glob("*")))
    raise DataError(f"There is no file {given}.{' ' + near if near.startswith('Did') else ''}")


def _file(name: str, path: Path, named_parts: int) -> File:
    status = path.stat()
    return File(
        name, path.absolute(), status.st_size, status.st_mtime_ns, path.parts[named_parts:-1]
    )


def _parquet_files(folder: Path) -> list[Path]:
    # Writers keep unfinished and private files under names that start with "_" or ".".
    found = [
        path
        for path in sorted(folder.rglob("*"), key=str)
        if path.suffix.lower() in PARQUET_SUFFIXES
        and path.is_file()
        and not any(part[0] in "_." for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise DataError(
            f"{folder} is a folder without Parquet files. Name a file, or several with a pattern "
            f"such as {folder / '*.csv'}."
        )
    return found
