"""Finding pictures in folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from fundus_tf.utils.errors import InputError
from fundus_tf.utils.run_folder import RUN_FILE

Inputs = dict[str, Path]  # by the name that the outputs use

# Any other file in a folder gets a row, so a picture in a format we can't read is not overlooked.
_PAPERWORK = (".csv", ".tsv", ".xls", ".xlsx", ".txt", ".md", ".json", ".xml", ".html", ".log")

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".ppm"}
    | {".dcm", ".dicom"}
)


def find_inputs(paths: str | Path | Sequence[str | Path]) -> Inputs:
    """Files, and those under folders, each named by its path from the folder they all share."""
    listed = [paths] if isinstance(paths, str | Path) else paths
    given = [Path(os.path.abspath(path)) for path in listed]  # noqa: PTH100, links keep their names
    files = []
    for path in given:
        found = outside_runs(list(files_under(path)), path) if path.is_dir() else []
        files += (
            [f for f in found if f.suffix.lower() not in _PAPERWORK] if path.is_dir() else [path]
        )
    if not any(map(os.path.lexists, files)):
        raise InputError(f"Found no photographs at {', '.join(map(str, listed))}.")
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in given])
    return {file.relative_to(root).as_posix(): file for file in files}


def files_under(folder: Path) -> Iterator[Path]:
    """Every file, in a fixed order, through links, without what operating systems leave around."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_users, folders))
        yield from (Path(parent, name) for name in sorted(filter(_is_users, names)))


def outside_runs(files: list[Path], folder: Path) -> list[Path]:
    """Drop the outputs of our own runs, which users often keep beside their photographs."""
    runs = {path.parent for path in files if path.name == RUN_FILE}
    if folder in runs:  # the outputs were written among the photographs
        runs = runs - {folder} | {folder / "maps"}
    return [path for path in files if not runs or runs.isdisjoint(path.parents)]


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def _is_users(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _raise(error: OSError) -> None:
    raise error
